/*
 * ticket.h
 *	  A ticket's life, and the requests that come and go on it.
 */
#ifndef ZKL_CORE_LOCK_TICKET_H
#define ZKL_CORE_LOCK_TICKET_H

#include "core/check.h"
#include "core/lock/place.h"

/* A backend that waits until ZooKeeper has confirmed a change to a ticket. */
typedef struct ZklAwaitedWrite
{
	ZklOwner *owner;
	uint32_t round;
} ZklAwaitedWrite;

/* One place in ZooKeeper's queue, for a run of local requests of one mode. */
struct ZklTicket
{
	ZklLink link; /* in its lock's tickets */
	ZklLock *lock;
	uint64_t serial; /* changes when it starts over, and is 0 once it is freed */
	ZklMode mode;
	int permits;
	bool probes;
	ZklRequest *upgrades; /* its one request's shared hold, till the grant */
	bool is_upgrade;
	int path_bytes;

	ZklLink holders;
	ZklLink waiters;
	int request_count;
	int tries;
	int exclusives;
	int tokens_wanted;
	uint64_t probe_call;   /* a witness against its newest member must be read after this call */
	int64_t busy_since_us; /* since when it has had a member that is no try */
	int64_t idle_since_us;
	int64_t linger_us; /* as the last to leave wished */
	bool overtakes;	   /* likewise */

	bool dead; /* serves nobody again, and goes */
	int64_t delete_by_us;
	ZklAwaitedWrite awaits_downgrade;
	ZklAwaitedWrite awaits_delete;

	ZklPlace place;
};

extern int zkl_ticket_path_bytes(const ZklTable *table, int directory_len);
extern ZklTicket *zkl_ticket_add(ZklTable *table, ZklLock *lock, ZklMode mode, int permits);
extern ZklNode zkl_ticket_node(const ZklTable *table, const ZklTicket *ticket);

extern void zkl_ticket_join(ZklStep *step, ZklTicket *ticket, ZklRequest *request);
extern void zkl_ticket_merge(ZklStep *step, ZklTicket *into, ZklTicket *from);
extern void zkl_ticket_set_try(ZklStep *step, ZklRequest *request, bool is_try);
extern void zkl_ticket_grant(ZklStep *step, ZklRequest *request, uint32_t epoch);
extern void zkl_ticket_downgrade(ZklStep *step, ZklRequest *request);
extern void zkl_ticket_leave(ZklStep *step, ZklRequest *request);
extern void zkl_ticket_fail(ZklStep *step, ZklRequest *request, ZklOutcome outcome);

/* Moves the holders whose token is in one state to another, and wakes those that it answers. */
extern void zkl_ticket_move_tokens(ZklStep *step, ZklTicket *ticket, ZklTokenState from,
								   ZklTokenState to, int64_t token);

/* What its data should say, and that ZooKeeper has taken a write of it. */
extern int zkl_ticket_flags(const ZklTicket *ticket);
extern void zkl_ticket_written(ZklStep *step, ZklTicket *ticket, int flags);

/* May a request of this kind follow the ticket's members, if nobody stands behind them? */
extern bool zkl_ticket_suits(const ZklTicket *ticket, ZklMode mode, int permits);
extern bool zkl_ticket_mixes_with(const ZklTicket *ticket, bool is_try);
extern bool zkl_ticket_is_open(const ZklTicket *ticket);
extern bool zkl_ticket_may_be_overtaken(const ZklStep *step, const ZklTicket *ticket);

/* Until when a ticket with no member may stay. */
extern int64_t zkl_ticket_lingers_until(const ZklStep *step, const ZklTicket *ticket);
extern int64_t zkl_ticket_turns_firm_at(const ZklTicket *ticket);
extern void zkl_ticket_kill(ZklStep *step, ZklTicket *ticket);

/* It has no node, or none any more: frees it if it is dead, else has it start over. */
extern void zkl_ticket_lose_node(ZklStep *step, ZklTicket *ticket);

static inline bool
zkl_ticket_is_exhausted(const ZklTicket *ticket)
{
	return ticket->place.sequence >= ZKL_SEQUENCE_LIMIT && ZKL_OBEYS(ZKL_RULE_COUNTER);
}

#endif

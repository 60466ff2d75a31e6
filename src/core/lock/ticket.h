/*
 * ticket.h
 *	  A ticket's life, and the requests that join and leave it.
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

/* One place in ZooKeeper's queue. It serves a series of consecutive local requests. */
struct ZklTicket
{
	ZklLink link; /* in its lock's tickets */
	ZklLink idle; /* in the table's list of that name */
	ZklLock *lock;
	uint64_t serial; /* changes when it starts over, and is 0 once it is freed */
	ZklMode mode;
	int permits;
	bool probes;		  /* it was made for a try or an upgrade */
	ZklRequest *upgrades; /* for an upgrade: the owner's shared hold, until the grant */
	bool is_upgrade;
	int path_bytes;

	ZklLink holders;
	ZklLink waiters;
	int request_count;
	int tries;
	int exclusives;
	int tokens_wanted;

	/*
	 * The latest began_call of any request that has joined. A witness must be read as of this call,
	 * or a later one.
	 */
	uint64_t probe_call;

	int64_t busy_since_us; /* since when it has had a request that is not a try */
	int64_t idle_since_us;

	/* From the last request to leave. Until then, linger_us is that of the first request. */
	int64_t linger_us;
	bool overtakes;

	bool dead; /* will serve no more requests, and is to be deleted */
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

/* An exclusive ticket that serves shared holds must let other sessions' shared tickets pass. */
extern void zkl_ticket_share_if_followed(ZklStep *step, ZklTicket *ticket);

extern void zkl_ticket_downgrade(ZklStep *step, ZklRequest *request);
extern void zkl_ticket_leave(ZklStep *step, ZklRequest *request);
extern void zkl_ticket_fail(ZklStep *step, ZklRequest *request, ZklOutcome outcome);

/*
 * Changes the holders' token state from "from" to "to", and wakes them if the token is now known or
 * has failed.
 */
extern void zkl_ticket_move_tokens(ZklStep *step, ZklTicket *ticket, ZklTokenState from,
								   ZklTokenState to, int64_t token);

/* The flags that the node's data should have; and the report that ZooKeeper has stored flags. */
extern int zkl_ticket_flags(const ZklTicket *ticket);
extern void zkl_ticket_written(ZklStep *step, ZklTicket *ticket, int flags);

extern void zkl_ticket_kill(ZklStep *step, ZklTicket *ticket);

/*
 * Handles a ticket that has no node, or has lost it. The ticket is freed if it has no requests, and
 * otherwise starts over.
 */
extern void zkl_ticket_lose_node(ZklStep *step, ZklTicket *ticket);

static inline bool
zkl_ticket_is_exhausted(const ZklTicket *ticket)
{
	return ticket->place.sequence >= ZKL_SEQUENCE_LIMIT && ZKL_OBEYS(ZKL_RULE_COUNTER);
}

#endif

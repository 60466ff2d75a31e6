/*
 * blocker.h
 *	  The node of another session that a ticket waits for. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_BLOCKER_H
#define ZKL_CORE_SESSION_BLOCKER_H

#include "core/session/session.h"

/* A listing, current as of the given call, shows this node in the way. NULL: none is. */
extern void zkl_blocker_set(ZklStep *step, ZklTicket *ticket, const ZklNode *node,
							ZklOutcome verdict, uint64_t as_of);

/* The node has been deleted. Returns whether the ticket is now first, with no listing. */
extern bool zkl_blocker_clears_way(ZklTicket *ticket);

/* Does only the child watch tell this ticket when to move up? */
extern bool zkl_blocker_needs_child_watch(const ZklTicket *ticket);
extern bool zkl_blocker_needs_listing(const ZklTicket *ticket);
extern bool zkl_blocker_needs_write(const ZklSession *session, const ZklTicket *ticket);
extern void zkl_blocker_plan_read(ZklStep *step, ZklSession *session, ZklTicket *ticket);
extern void zkl_blocker_reply(ZklStep *step, ZklSession *session, const ZklLockOp *op,
							  const ZklReply *reply, uint64_t as_of);
extern void zkl_blocker_unwatch(ZklStep *step, ZklSession *session, ZklTicket *ticket);

/* Tries that the lock's last witness may refuse with a read alone, before they have a node. */
extern ZklTicket *zkl_witness_find_tries(const ZklLock *lock);
extern void zkl_witness_reply(ZklStep *step, ZklLock *lock, const ZklReply *reply, uint64_t as_of);

#endif

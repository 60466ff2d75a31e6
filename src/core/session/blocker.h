/*
 * blocker.h
 *	  The node of another session that a ticket waits for. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_BLOCKER_H
#define ZKL_CORE_SESSION_BLOCKER_H

#include "core/session/session.h"

/*
 * Records the node that blocks the ticket, or with NULL that none does, according to a listing that
 * is current as of the given call.
 */
extern void zkl_blocker_set(ZklStep *step, ZklTicket *ticket, const ZklNode *node,
							ZklOutcome verdict, uint64_t as_of);

/*
 * Handles the blocker's deletion. Returns whether the ticket is now known to be first, without
 * another listing.
 */
extern bool zkl_blocker_clears_way(ZklStep *step, ZklTicket *ticket);

/* Does this ticket depend on the directory's child watch to learn when it moves up? */
extern bool zkl_blocker_needs_child_watch(const ZklTicket *ticket);
extern bool zkl_blocker_needs_listing(const ZklTicket *ticket);
extern bool zkl_blocker_needs_write(const ZklSession *session, const ZklTicket *ticket);
extern void zkl_blocker_plan_read(ZklStep *step, ZklSession *session, ZklTicket *ticket);
extern void zkl_blocker_reply(ZklStep *step, ZklSession *session, const ZklLockOp *op,
							  const ZklReply *reply, uint64_t as_of);
extern void zkl_blocker_unwatch(ZklStep *step, ZklSession *session, ZklTicket *ticket);

/*
 * Returns the lock's first live ticket if it has only tries and no node yet, and the lock remembers
 * a witness. One read of that witness may refuse the tries.
 */
extern ZklTicket *zkl_witness_find_tries(const ZklLock *lock);
extern void zkl_witness_reply(ZklStep *step, ZklLock *lock, const ZklReply *reply, uint64_t as_of);

#endif

/*
 * outbox.h
 *	  Queues calls for the worker to send. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_OUTBOX_H
#define ZKL_CORE_SESSION_OUTBOX_H

#include "core/session/session.h"

/* An op on the lock's directory or, given a ticket, on that ticket's node. */
extern ZklLockOp zkl_lock_op(const ZklStep *step, ZklVerb verb, ZklLock *lock, ZklTicket *ticket);
extern void zkl_lock_op_set_node(ZklLockOp *op, const char *node);

/* Returns the op's ticket, or NULL if the ticket has since been freed or has started over. */
extern ZklTicket *zkl_lock_op_ticket(const ZklLockOp *op);

/* May planning go on? Planning leaves half of the ring free for the calls that replies cause. */
extern bool zkl_outbox_has_room(const ZklSession *session);
extern bool zkl_outbox_is_full(const ZklSession *session);

/* Queues a call of one op, ahead of the batch that is being staged. */
extern void zkl_outbox_send(ZklStep *step, ZklSession *session, ZklLockOp op);

extern void zkl_outbox_stage(ZklSession *session, ZklLockOp op);
extern bool zkl_outbox_batch_is_full(const ZklSession *session);

/* Queues the staged batch. If the batch is empty but a write is wanted, queues a check instead. */
extern void zkl_outbox_flush(ZklStep *step, ZklSession *session);

/*
 * Returns the number of the newest call such that the read is known to reflect everything that
 * happened before that call was sent.
 */
extern uint64_t zkl_outbox_as_of(const ZklSession *session, const ZklCall *read);

/* Must a write go first, for a read to be current as of this call? */
extern bool zkl_outbox_needs_write(const ZklSession *session, uint64_t call);

#endif

/*
 * queue.h
 *	  The decisions on one lock that need no word from ZooKeeper. Internal to the core.
 */
#ifndef ZKL_CORE_LOCK_QUEUE_H
#define ZKL_CORE_LOCK_QUEUE_H

#include "core/lock/table.h"

/*
 * Grants, refuses and retires whatever the lock's state allows, and sets its timers. Every event
 * ends in this. It frees the lock if nothing is left of it.
 */
extern void zkl_queue_advance(ZklStep *step, ZklLock *lock);

/* Fails every waiter, and every wait for a token. */
extern void zkl_queue_fail(ZklStep *step, ZklLock *lock, ZklOutcome outcome);

/* Does it wait to learn whether its members may join the ticket before it? */
extern bool zkl_queue_is_parked(const ZklTicket *ticket);

#endif

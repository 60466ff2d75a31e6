/*
 * queue.h
 *	  The decisions on one lock that need no word from ZooKeeper. Internal to the core.
 */
#ifndef ZKL_CORE_LOCK_QUEUE_H
#define ZKL_CORE_LOCK_QUEUE_H

#include "core/lock/table.h"

/*
 * Grants and refuses requests, retires tickets and sets timers, as far as the lock's state allows.
 * Every event ends with this call. It frees the lock if nothing is left of it.
 */
extern void zkl_queue_advance(ZklStep *step, ZklLock *lock);

/* Fails every waiter, and every wait for a token. */
extern void zkl_queue_fail(ZklStep *step, ZklLock *lock, ZklOutcome outcome);

/*
 * Is the ticket's create held back, until it is known whether its requests may join the ticket
 * before it instead?
 */
extern bool zkl_queue_is_parked(const ZklTicket *ticket);

#endif

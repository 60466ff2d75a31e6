/*
 * timer_heap.h
 *	  When the worker must next look at each lock.
 */
#ifndef ZKL_CORE_LOCK_TIMER_HEAP_H
#define ZKL_CORE_LOCK_TIMER_HEAP_H

#include "core/lock/table.h"

/* Has the worker look at the lock by then, or sooner if it was going to. */
extern void zkl_timer_add(ZklStep *step, ZklLock *lock, int64_t due_us);
extern void zkl_timer_remove(ZklTable *table, ZklLock *lock);

static inline void
zkl_timer_add_now(ZklStep *step, ZklLock *lock)
{
	zkl_timer_add(step, lock, step->now_us);
}

/* The next batch need wait for so many tickets less. */
extern void zkl_timer_expect_fewer(ZklStep *step, int tickets);

/* Somebody else waits for what comes of it, so it waits for no batch to fill. */
static inline void
zkl_timer_add_urgent(ZklStep *step, ZklLock *lock)
{
	zkl_timer_expect_fewer(step, step->table->expected_tickets);
	zkl_timer_add_now(step, lock);
}

static inline int64_t
zkl_timer_next_us(const ZklTable *table)
{
	return table->timer_count > 0 ? table->timers[0]->due_us : ZKL_NEVER;
}

#endif

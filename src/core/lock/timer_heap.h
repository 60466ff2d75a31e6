/*
 * timer_heap.h
 *	  When the worker must next look at each lock.
 */
#ifndef ZKL_CORE_LOCK_TIMER_HEAP_H
#define ZKL_CORE_LOCK_TIMER_HEAP_H

#include "core/lock/table.h"

/* Makes the worker look at the lock by due_us. An earlier time that is already set stays. */
extern void zkl_timer_add(ZklStep *step, ZklLock *lock, int64_t due_us);
extern void zkl_timer_remove(ZklTable *table, ZklLock *lock);

static inline void
zkl_timer_add_now(ZklStep *step, ZklLock *lock)
{
	zkl_timer_add(step, lock, step->now_us);
}

/* Lowers the number of new tickets that the next batch waits for. */
extern void zkl_timer_expect_fewer(ZklStep *step, int tickets);

/* For work that somebody else waits for: the worker does not wait for the batch to fill. */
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

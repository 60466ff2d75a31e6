/*
 * agenda.h
 *	  When the worker must next look at each lock.
 */
#ifndef ZKL_AGENDA_H
#define ZKL_AGENDA_H

#include "core/table.h"

/* Has the worker look at the lock by then, or sooner if it was going to. */
extern void zkl_agenda_add(ZklStep *step, ZklLock *lock, int64_t due_us);
extern void zkl_agenda_remove(ZklTable *table, ZklLock *lock);

static inline void
zkl_agenda_add_now(ZklStep *step, ZklLock *lock)
{
	zkl_agenda_add(step, lock, step->now_us);
}

/* The next batch need wait for so many tickets less. */
extern void zkl_agenda_expect_fewer(ZklStep *step, int tickets);

/* Somebody else waits for what comes of it, so it waits for no batch to fill. */
static inline void
zkl_agenda_add_urgent(ZklStep *step, ZklLock *lock)
{
	zkl_agenda_expect_fewer(step, step->table->expected_tickets);
	zkl_agenda_add_now(step, lock);
}

static inline int64_t
zkl_agenda_next_us(const ZklTable *table)
{
	return table->agenda_count > 0 ? table->agenda[0]->due_us : ZKL_NEVER;
}

#endif

/*
 * timer_heap.c
 *	  Keeps the locks in a binary heap, ordered by when they are due.
 *
 * The heap is also the worker's work queue: a lock with work to do is due now.
 */
#include "core/lock/timer_heap.h"

static void
put(ZklTable *table, ZklLock *lock, int index)
{
	table->timers[index] = lock;
	lock->timer_index = index;
}

/* Moves a lock from the vacant index to where it belongs. */
static void
sift(ZklTable *table, ZklLock *lock, int index)
{
	ZklLock **heap = table->timers;

	while (index > 0 && heap[(index - 1) / 2]->due_us > lock->due_us)
	{
		put(table, heap[(index - 1) / 2], index);
		index = (index - 1) / 2;
	}
	for (int child = 2 * index + 1; child < table->timer_count; child = 2 * index + 1)
	{
		if (child + 1 < table->timer_count && heap[child + 1]->due_us < heap[child]->due_us)
			child++;
		if (heap[child]->due_us >= lock->due_us)
			break;
		put(table, heap[child], index);
		index = child;
	}
	put(table, lock, index);
}

void
zkl_timer_add(ZklStep *step, ZklLock *lock, int64_t due_us)
{
	ZklTable *table = step->table;
	bool in_heap = lock->timer_index >= 0;

	if (due_us >= (in_heap ? lock->due_us : ZKL_NEVER))
		return;
	lock->due_us = due_us;
	sift(table, lock, in_heap ? lock->timer_index : table->timer_count++);
	if (due_us < table->worker_wakes_us)
	{
		table->worker_wakes_us = 0;
		step->wake_worker = true;
	}
}

void
zkl_timer_expect_fewer(ZklStep *step, int tickets)
{
	ZklTable *table = step->table;

	if (table->expected_tickets == 0)
		return;
	table->expected_tickets -= tickets;
	step->wake_worker |= table->expected_tickets == 0;
}

void
zkl_timer_remove(ZklTable *table, ZklLock *lock)
{
	ZklLock *last;

	if (lock->timer_index < 0)
		return;
	last = table->timers[--table->timer_count];
	if (last != lock)
		sift(table, last, lock->timer_index);
	lock->timer_index = -1;
}

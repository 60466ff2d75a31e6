/*
 * agenda.c
 *	  Keeps the locks in a binary heap by when they are due. It is both work queue and timer.
 */
#include "core/agenda.h"

static void
put(ZklTable *table, ZklLock *lock, int index)
{
	table->agenda[index] = lock;
	lock->agenda_index = index;
}

/* Moves a lock from the vacant index to where it belongs. */
static void
sift(ZklTable *table, ZklLock *lock, int index)
{
	ZklLock **heap = table->agenda;

	while (index > 0 && heap[(index - 1) / 2]->due_us > lock->due_us)
	{
		put(table, heap[(index - 1) / 2], index);
		index = (index - 1) / 2;
	}
	for (int child = 2 * index + 1; child < table->agenda_count; child = 2 * index + 1)
	{
		if (child + 1 < table->agenda_count && heap[child + 1]->due_us < heap[child]->due_us)
			child++;
		if (heap[child]->due_us >= lock->due_us)
			break;
		put(table, heap[child], index);
		index = child;
	}
	put(table, lock, index);
}

void
zkl_agenda_add(ZklStep *step, ZklLock *lock, int64_t due_us)
{
	ZklTable *table = step->table;
	bool listed = lock->agenda_index >= 0;

	if (due_us >= (listed ? lock->due_us : ZKL_NEVER))
		return;
	lock->due_us = due_us;
	sift(table, lock, listed ? lock->agenda_index : table->agenda_count++);
	if (due_us < table->worker_wakes_us)
	{
		table->worker_wakes_us = 0;
		step->wake_worker = true;
	}
}

void
zkl_agenda_expect_fewer(ZklStep *step, int tickets)
{
	ZklTable *table = step->table;

	if (table->expected_tickets == 0)
		return;
	table->expected_tickets -= tickets;
	step->wake_worker |= table->expected_tickets == 0;
}

void
zkl_agenda_remove(ZklTable *table, ZklLock *lock)
{
	ZklLock *last;

	if (lock->agenda_index < 0)
		return;
	last = table->agenda[--table->agenda_count];
	if (last != lock)
		sift(table, last, lock->agenda_index);
	lock->agenda_index = -1;
}

/*
 * rest.c
 *	  Keeps a lock that has no ticket in the table for a while, and then frees its entry.
 *
 * During this "rest", the entry remembers that the lock's directory exists.
 */
#include "core/lock/rest.h"
#include "core/lock/timer_heap.h"

#define REST_US ZKL_SECOND
#define REST_GRID_US (64 * ZKL_MS)

static int
resting_limit(const ZklTable *table)
{
	return (table->lock_pool.capacity - table->request_pool.capacity + 1) / 2;
}

static void
stop_resting(ZklTable *table, ZklLock *lock)
{
	table->resting_count -= zkl_list_is_linked(&lock->resting);
	zkl_list_remove(&lock->resting);
}

static void
start_resting(ZklTable *table, ZklLock *lock, int64_t until_us)
{
	lock->rest_until_us = until_us;
	zkl_list_append(&table->resting, &lock->resting);
	table->resting_count++;
}

bool
zkl_rest_sweep(ZklStep *step, const ZklKey *key, int directory_len)
{
	ZklTable *table = step->table;
	ZklLock *lock;

	if (zkl_table_find(table, key) != NULL)
		return true;
	if (table->resting_count >= resting_limit(table) || zkl_pool_is_full(&table->lock_pool))
		return false;
	lock = zkl_table_add(table, key, directory_len);
	lock->directory = ZKL_DIRECTORY_PRESENT;
	lock->needs_listing = true;
	start_resting(table, lock, step->now_us);
	zkl_timer_add_now(step, lock);
	return true;
}

void
zkl_rest_review(ZklStep *step, ZklLock *lock)
{
	ZklTable *table = step->table;

	if (!zkl_list_is_empty(&lock->tickets))
	{
		stop_resting(table, lock);
		lock->rest_until_us = 0;
		return;
	}
	lock->renewing = false;
	if (lock->directory == ZKL_DIRECTORY_ABSENT && !lock->watched && lock->ops == 0)
	{
		stop_resting(table, lock);
		zkl_table_remove(table, lock);
		return;
	}
	if (lock->rest_until_us == 0)
		start_resting(table, lock, zkl_round_up(step->now_us + REST_US, REST_GRID_US));
	if (lock->rest_until_us > step->now_us)
		zkl_timer_add(step, lock, lock->rest_until_us);
}

void
zkl_rest_end_oldest(ZklStep *step, bool riding)
{
	ZklTable *table = step->table;

	while (!zkl_list_is_empty(&table->resting))
	{
		ZklLock *lock = ZKL_CONTAINER(ZklLock, resting, table->resting.next);

		if (!table->hurried && !(riding && (table->resting_count > resting_limit(table) ||
											lock->rest_until_us < step->now_us + 2 * REST_GRID_US)))
			break;
		stop_resting(table, lock);
		lock->rest_until_us = step->now_us;
		zkl_timer_add_now(step, lock);
	}
	table->hurried = false;
}

/*
 * table.c
 *	  Lays the table out in the caller's memory, and finds locks in it by key.
 */
#include <string.h>

#include "core/check.h"
#include "core/lock/table.h"
#include "core/lock/timer_heap.h"

#define RECENT_NAMES_PER_BUCKET 2

static uint32_t
bucket_count(int locks)
{
	uint32_t count = 1;

	while (count < (uint32_t) locks)
		count *= 2;
	return count;
}

size_t
zkl_table_size(int max_requests, int spare)
{
	size_t locks = (size_t) max_requests + spare;

	return sizeof(ZklTable) + locks * (sizeof(ZklLock) + sizeof(ZklTicket) + sizeof(ZklLock *)) +
		   max_requests * sizeof(ZklRequest) +
		   bucket_count((int) locks) *
			   (sizeof(ZklLock *) + RECENT_NAMES_PER_BUCKET * sizeof(ZklRecentName));
}

ZklTable *
zkl_table_init(void *memory, int max_requests, int spare)
{
	ZklTable *table = memory;
	int locks = max_requests + spare;
	char *next = (char *) (table + 1);

	memset(table, 0, sizeof(*table));
	next = zkl_pool_init(&table->lock_pool, next, sizeof(ZklLock), locks);
	next = zkl_pool_init(&table->ticket_pool, next, sizeof(ZklTicket), locks);
	next = zkl_pool_init(&table->request_pool, next, sizeof(ZklRequest), max_requests);
	table->timers = (ZklLock **) next;
	table->buckets = table->timers + locks;
	table->bucket_mask = bucket_count(locks) - 1;
	memset(table->buckets, 0, bucket_count(locks) * sizeof(ZklLock *));
	table->recent.names = (ZklRecentName *) (table->buckets + bucket_count(locks));
	table->recent.mask = RECENT_NAMES_PER_BUCKET * bucket_count(locks) - 1;
	memset(table->recent.names, 0, ((size_t) table->recent.mask + 1) * sizeof(ZklRecentName));
	zkl_list_init(&table->idle);
	zkl_lease_init(&table->lease);
	zkl_list_init(&table->locks);
	zkl_list_init(&table->stalled);
	zkl_list_init(&table->riding);
	zkl_list_init(&table->resting);
	table->next_id = 1;
	table->next_call = 1;
	return table;
}

ZklLock *
zkl_table_find(const ZklTable *table, const ZklKey *key)
{
	ZklLock *lock = table->buckets[key->hash & table->bucket_mask];

	while (lock != NULL && !zkl_key_equal(&lock->key, key))
		lock = lock->bucket_next;
	return lock;
}

ZklLock *
zkl_table_add(ZklTable *table, const ZklKey *key, int directory_len)
{
	ZklLock **bucket = &table->buckets[key->hash & table->bucket_mask];
	ZklLock *lock = zkl_pool_take(&table->lock_pool);

	memset(lock, 0, offsetof(ZklLock, key));
	zkl_key_copy(&lock->key, key);
	lock->directory_len = directory_len;
	lock->timer_index = -1;
	lock->directory_is_guess = true;
	zkl_list_init(&lock->link);
	zkl_list_init(&lock->tickets);
	zkl_list_init(&lock->resting);
	zkl_list_init(&lock->stalled);
	zkl_list_init(&lock->riding);
	zkl_list_init(&lock->planned);
	zkl_list_append(&table->locks, &lock->link);
	lock->bucket_next = *bucket;
	*bucket = lock;
	return lock;
}

void
zkl_table_remove(ZklTable *table, ZklLock *lock)
{
	ZklLock **chain = &table->buckets[lock->key.hash & table->bucket_mask];

	ZKL_CHECK(zkl_list_is_empty(&lock->tickets) && lock->ops == 0);
	ZKL_CHECK(!zkl_list_is_linked(&lock->resting) && !zkl_list_is_linked(&lock->planned));
	while (*chain != lock)
		chain = &(*chain)->bucket_next;
	*chain = lock->bucket_next;
	zkl_timer_remove(table, lock);
	zkl_list_remove(&lock->link);
	zkl_list_remove(&lock->stalled);
	zkl_list_remove(&lock->riding);
	zkl_pool_give(&table->lock_pool, lock);
}

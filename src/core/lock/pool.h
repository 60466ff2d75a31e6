/*
 * pool.h
 *	  Fixed-size items in memory that the caller gives.
 */
#ifndef ZKL_CORE_LOCK_POOL_H
#define ZKL_CORE_LOCK_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* An item's memory is not touched until the item is first taken. */
typedef struct ZklPool
{
	char *items;
	size_t item_size;
	int capacity;
	int touched;
	int used;
	void *free;
} ZklPool;

/* Returns the end of the memory that the pool occupies. */
extern char *zkl_pool_init(ZklPool *pool, char *memory, size_t item_size, int capacity);
extern void *zkl_pool_take(ZklPool *pool);
extern void zkl_pool_give(ZklPool *pool, void *item);

static inline bool
zkl_pool_is_full(const ZklPool *pool)
{
	return pool->used == pool->capacity;
}

#endif

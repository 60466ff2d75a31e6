/*
 * pool.c
 *	  Hands out items, and keeps returned items on a free list linked through their first bytes.
 */
#include <string.h>

#include "core/check.h"
#include "core/lock/pool.h"

char *
zkl_pool_init(ZklPool *pool, char *memory, size_t item_size, int capacity)
{
	*pool = (ZklPool){.items = memory, .item_size = item_size, .capacity = capacity};
	return memory + item_size * capacity;
}

void *
zkl_pool_take(ZklPool *pool)
{
	void *item = pool->free;

	ZKL_CHECK(!zkl_pool_is_full(pool));
	pool->used++;
	if (item == NULL)
		return pool->items + pool->item_size * pool->touched++;
	memcpy(&pool->free, item, sizeof(void *));
	return item;
}

/*
 * Overwrites only the item's first pointer, so that a stale reference to a freed ticket can still
 * read its serial and see that the ticket is gone.
 */
void
zkl_pool_give(ZklPool *pool, void *item)
{
	memcpy(item, &pool->free, sizeof(void *));
	pool->free = item;
	pool->used--;
}

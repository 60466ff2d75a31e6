/*
 * eviction.c
 *	  Keeps idle tickets within the room that requests do not need.
 *
 * A ticket takes its room until its delete is confirmed. So eviction starts short of the limits,
 * and a new request seldom has to wait for one.
 */
#include "core/lock/eviction.h"

#define LIVE_PATH_BYTES (ZKL_PATH_BUDGET / 8 * 7)

static void
end_oldest(ZklStep *step)
{
	zkl_ticket_kill(step, ZKL_CONTAINER(ZklTicket, idle, step->table->idle.next));
}

void
zkl_eviction_make_room(ZklStep *step, int path_bytes)
{
	const ZklTable *table = step->table;

	while (table->idle_count > 0 &&
		   (table->idle_count + table->request_pool.used >= table->request_pool.capacity ||
			table->idle_path_bytes + table->busy_path_bytes + path_bytes > LIVE_PATH_BYTES))
		end_oldest(step);
}

void
zkl_eviction_end_all(ZklStep *step)
{
	while (step->table->idle_count > 0)
		end_oldest(step);
}

/*
 * hold_time.c
 *	  Keeps the deadlines of this backend's holds in order, and tells the watchdog the earliest.
 */
#include "postgres.h"

#include "backend/lock/hold_time.h"
#include "backend/process/slot.h"
#include "shared/settings.h"

static dlist_head timed_holds = DLIST_STATIC_INIT(timed_holds); /* by deadline */

const ZklHold *
zkl_hold_time_earliest(void)
{
	return dlist_is_empty(&timed_holds) ? NULL
										: dlist_head_element(ZklHold, timed_link, &timed_holds);
}

static void
publish_deadline(void)
{
	const ZklHold *first = zkl_hold_time_earliest();
	int64 deadline_us = first ? first->deadline_us : ZKL_NEVER;

	atomic_store_explicit(&zkl_slot->hold_deadline_hash, first ? first->key->hash : 0,
						  memory_order_relaxed);
	zkl_slot->hold_deadline_us = deadline_us;
	if (deadline_us < zkl_shared->watchdog_wakes_us)
		zkl_process_wake(&zkl_shared->watchdog);
}

void
zkl_hold_time_start(ZklHold *hold)
{
	dlist_node *before = timed_holds.head.prev;

	hold->deadline_us = zkl_now_us() + zkl_settings.max_hold_time_ms * ZKL_MS;
	while (before != &timed_holds.head &&
		   dlist_container(ZklHold, timed_link, before)->deadline_us > hold->deadline_us)
		before = before->prev;
	dlist_insert_after(before, &hold->timed_link);
	publish_deadline();
}

void
zkl_hold_time_stop(ZklHold *hold)
{
	dlist_delete(&hold->timed_link);
	publish_deadline();
}

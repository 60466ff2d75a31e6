/*
 * wait_reports.c
 *	  Writes wait reports, on holders or a deadlock, into the slots of waiting backends.
 *
 * The backends word the log lines and errors themselves.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "shared/state.h"
#include "worker/deadlock/wait_reports.h"

#define SHOWN_NAME_BYTES 200

static ZklSlot *
find_waiter(const ZklEntry *entry)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].activity.waits_for == entry->id)
			return &zkl_shared->slots[i];
	return NULL;
}

void
zkl_wait_reports_name_holders(ZklSlot *slot, uint64 request, const ZklHolders *holders)
{
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	slot->activity.holders = *holders;
	slot->activity.holders_for = request;
	LWLockRelease(zkl_shared->status_lock);
	SetLatch(slot->latch);
}

static ZklFrame
frame_of(const ZklWaiter *waiter)
{
	const ZklEntry *entry = waiter->entry;
	ZklFrame frame = {.numbers = {waiter->pid, entry != NULL ? entry->mode : 0}};
	ZklText *name = &frame.texts[ZKL_CYCLE_NAME];

	frame.texts[ZKL_CYCLE_INSTANCE] = waiter->instance->name;
	if (entry == NULL)
	{
		frame.texts[ZKL_CYCLE_POSTGRES_LOCK] = waiter->postgres_wait->what;
		return frame;
	}
	frame.texts[ZKL_CYCLE_ROOT] = entry->root;
	*name = entry->name;
	if (name->len > SHOWN_NAME_BYTES)
		name->len =
			Max(pg_encoding_mbcliplen(PG_UTF8, name->bytes, name->len, SHOWN_NAME_BYTES), 1);
	return frame;
}

void
zkl_wait_reports_deadlock(const ZklWaitGraph *graph)
{
	const ZklEntry *victim = graph->cycle[0]->entry;
	ZklSlot *slot = find_waiter(victim);
	ZklCycle cycle = {.waiter_count = graph->cycle_len};

	if (slot == NULL)
		return;
	for (int i = 0; i < graph->cycle_len; i++)
	{
		ZklFrame frame = frame_of(graph->cycle[i]);

		if (cycle.len + zkl_frame_bound(&frame) > ZKL_CYCLE_SIZE)
			break;
		cycle.len += zkl_frame_write(&frame, cycle.frames + cycle.len);
	}
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	slot->activity.cycle = cycle;
	slot->activity.cycle_for = victim->id;
	LWLockRelease(zkl_shared->status_lock);
	SetLatch(slot->latch);
}

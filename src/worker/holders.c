/*
 * holders.c
 *	  Finds the backends that must be terminated, and signals them.
 */
#include "postgres.h"

#include <signal.h>

#include "utils/timestamp.h"

#include "core/request.h"
#include "worker/holders.h"

static ZklDoom
judge(ZklSlot *slot, int64 now_us, ZklDoom doom_of_all)
{
	if (slot->owner.epoch == ZKL_NO_EPOCH || slot->doom != ZKL_DOOM_NONE)
		return ZKL_DOOM_NONE;
	if (zkl_owner_has_lost(zkl_shared->table, &slot->owner, now_us))
		return ZKL_DOOM_LOST;
	return slot->hold_deadline_us <= now_us ? ZKL_DOOM_OVERSTAYED : doom_of_all;
}

void
zkl_holders_end(ZklSlot *slot, ZklDoom doom)
{
	slot->doom = doom;
	slot->terminated_at = GetCurrentTimestamp();

	/* The whole group, as pg_terminate_backend does: the backend may be waiting for a child. */
	kill(-slot->pid, SIGTERM);
}

/* False if the slot's guard was taken. */
static bool
end_if_due(ZklSlot *slot, int64 now_us, ZklDoom doom_of_all)
{
	ZklDoom doom;

	if (judge(slot, now_us, doom_of_all) == ZKL_DOOM_NONE)
		return true;
	if (!LWLockConditionalAcquire(&slot->guard, LW_EXCLUSIVE))
		return false;

	/* The slot may have changed hands. */
	doom = judge(slot, now_us, doom_of_all);
	if (doom != ZKL_DOOM_NONE && slot->pid != 0)
		zkl_holders_end(slot, doom);
	LWLockRelease(&slot->guard);
	return true;
}

int64
zkl_holders_police(int64 now_us)
{
	int64 lease_us = zkl_lease_deadline(&zkl_shared->table->lease);
	int64 next_us = lease_us > now_us ? lease_us : ZKL_NEVER;

	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];
		int64 deadline_us = slot->hold_deadline_us;

		if (!end_if_due(slot, now_us, ZKL_DOOM_NONE))
			next_us = zkl_earlier(next_us, now_us + ZKL_MS);
		if (deadline_us > now_us)
			next_us = zkl_earlier(next_us, deadline_us);
	}
	return next_us;
}

int
zkl_holders_end_all(ZklDoom doom)
{
	int64 now_us = zkl_now_us();
	int holders = 0;

	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		end_if_due(&zkl_shared->slots[i], now_us, doom);
		holders += zkl_shared->slots[i].owner.epoch != ZKL_NO_EPOCH;
	}
	return holders;
}

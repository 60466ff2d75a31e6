/*
 * holders.c
 *	  Finds the backends that must be terminated, and signals them until they have gone.
 */
#include "postgres.h"

#include <signal.h>

#include "core/lock/request.h"
#include "shared/children.h"
#include "worker/watchdog/holders.h"

static ZklTerminationReason
judge(ZklSlot *slot, int64 now_us, ZklTerminationReason reason_for_all)
{
	if (slot->owner.epoch == ZKL_NO_EPOCH || slot->termination != ZKL_NOT_TERMINATED)
		return ZKL_NOT_TERMINATED;
	if (zkl_owner_has_lost(zkl_shared->table, &slot->owner, now_us))
		return ZKL_TERMINATED_LOST_LOCK;
	return slot->hold_deadline_us <= now_us ? ZKL_TERMINATED_HELD_TOO_LONG : reason_for_all;
}

/*
 * Signals the whole process group, as pg_terminate_backend does: the backend may be waiting for a
 * child process.
 */
static void
send_sigterm(ZklSlot *slot)
{
	/* The backend was killed outright. Forget its pid, which another process may be given. */
	if (kill(-slot->pid, SIGTERM) != 0 && errno == ESRCH)
		slot->pid = 0;

	/* A job's program may ignore SIGTERM, and the job's next attempt may begin in a moment. */
	else if (slot->runs_program)
		zkl_children_kill(slot->pid);
}

void
zkl_holders_end(ZklSlot *slot, ZklTerminationReason reason)
{
	zkl_slot_terminate(slot, reason, zkl_now_us());
	send_sigterm(slot);
}

/* One signal is not enough for a backend that blocks while it tells its client. */
static int64
next_signal_us(const ZklSlot *slot)
{
	return slot->termination != ZKL_NOT_TERMINATED ? slot->signalled_us + ZKL_SIGNAL_AGAIN_US
												   : ZKL_NEVER;
}

/* Signals the backend if that is due. Returns false if the slot's pid lock was busy. */
static bool
end_if_due(ZklSlot *slot, int64 now_us, ZklTerminationReason reason_for_all)
{
	ZklTerminationReason reason;

	if (judge(slot, now_us, reason_for_all) == ZKL_NOT_TERMINATED && next_signal_us(slot) > now_us)
		return true;
	if (!LWLockConditionalAcquire(&slot->pid_lock, LW_EXCLUSIVE))
		return false;

	/* Judge again under the lock: another backend may have taken the slot meanwhile. */
	reason = judge(slot, now_us, reason_for_all);
	if (reason != ZKL_NOT_TERMINATED && slot->pid != 0)
		zkl_holders_end(slot, reason);
	else if (next_signal_us(slot) <= now_us)
	{
		slot->signalled_us = now_us;
		if (slot->pid != 0)
			send_sigterm(slot);
	}
	LWLockRelease(&slot->pid_lock);
	return true;
}

int64
zkl_holders_end_overdue(int64 now_us)
{
	int64 lease_us = zkl_lease_deadline(&zkl_shared->table->lease);
	int64 next_us = lease_us > now_us ? lease_us : ZKL_NEVER;

	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];
		int64 deadline_us = slot->hold_deadline_us;

		if (!end_if_due(slot, now_us, ZKL_NOT_TERMINATED))
			next_us = zkl_earlier(next_us, now_us + ZKL_MS);
		else
			next_us = zkl_earlier(next_us, next_signal_us(slot));
		if (deadline_us > now_us)
			next_us = zkl_earlier(next_us, deadline_us);
	}
	return next_us;
}

int
zkl_holders_end_all(ZklTerminationReason reason)
{
	int64 now_us = zkl_now_us();
	int holders = 0;

	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];

		end_if_due(slot, now_us, reason);
		holders += slot->owner.epoch != ZKL_NO_EPOCH && slot->pid != 0;
	}
	return holders;
}

/* A holder whose pid lock is busy is skipped until the next check. */
void
zkl_holders_check_clients(void)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];

		if (slot->owner.epoch == ZKL_NO_EPOCH || !slot->has_tcp_client ||
			!LWLockConditionalAcquire(&slot->pid_lock, LW_EXCLUSIVE))
			continue;
		if (slot->pid != 0)
			kill(slot->pid, SIGUSR1);
		LWLockRelease(&slot->pid_lock);
	}
}

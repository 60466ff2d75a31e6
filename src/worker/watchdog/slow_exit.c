/*
 * slow_exit.c
 *	  Logs a terminated holder that has not exited, each time that its delay has doubled.
 *
 * Code that takes no interrupts keeps running. Only SIGKILL stops it, and that restarts the
 * instance.
 */
#include "postgres.h"

#include "utils/json.h"

#include "shared/state.h"
#include "worker/watchdog/slow_exit.h"

/* By this time, a backend that was only blocked on writing to its client has exited. */
#define FIRST_REPORT_US (2 * ZKL_SIGNAL_AGAIN_US)

static const char *const reasons[] = {
	[ZKL_TERMINATED_LOST_LOCK] = "the lock was lost, and may have another holder by now",
	[ZKL_TERMINATED_HELD_TOO_LONG] = "it exceeded \"zklock.max_hold_time\"",
	[ZKL_TERMINATED_ON_REQUEST] = "zk_terminate_holder was called",
	[ZKL_TERMINATED_AT_SHUTDOWN] = "the server is shutting down",
};

/* Is this the lock for which the backend was terminated? */
static bool
is_the_cause(const ZklSlot *slot, ZklTerminationReason reason, const ZklLock *lock)
{
	if (reason == ZKL_TERMINATED_ON_REQUEST)
		return zkl_key_equal(&lock->key, &slot->terminate_request.key);
	if (reason == ZKL_TERMINATED_HELD_TOO_LONG)
		return lock->key.hash == slot->hold_deadline_hash;
	return lock == slot->owner.vanished;
}

/*
 * Copies the name of the lock that caused the termination, or else of any lock that the backend
 * holds. If the table's lock is busy, the name is left empty, since the wait could be long.
 */
static void
copy_lock_name(const ZklSlot *slot, ZklTerminationReason reason, char *name)
{
	const ZklPool *pool = &zkl_shared->table->request_pool;
	const ZklRequest *requests = (const ZklRequest *) pool->items;
	const ZklLock *lock = NULL;

	if (!LWLockConditionalAcquire(zkl_shared->table_lock, LW_SHARED))
		return;
	for (const ZklRequest *request = requests; request < requests + pool->touched; request++)
		if (request->ticket != NULL && request->owner == &slot->owner &&
			request->outcome == ZKL_GRANTED &&
			(lock == NULL || is_the_cause(slot, reason, request->ticket->lock)))
			lock = request->ticket->lock;
	if (lock != NULL)
		memcpy(name, zkl_key_name(&lock->key), lock->key.name_len);
	LWLockRelease(zkl_shared->table_lock);
}

static void
report(const ZklSlot *slot, int pid, ZklTerminationReason reason, int64 delay_us)
{
	char name[ZKL_NAME_MAX + 1] = "";
	StringInfoData quoted;

	copy_lock_name(slot, reason, name);
	initStringInfo(&quoted);
	escape_json(&quoted, name[0] != '\0' ? name : "?");
	ereport(LOG, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("process %d, a holder of zklock lock %s, still runs %lld s after it was "
				   "terminated",
				   pid, quoted.data, (long long) (delay_us / ZKL_SECOND)),
			errdetail("It was terminated because %s.", reasons[reason]),
			errhint("It is in code that takes no interrupts, and cannot begin a commit. End what "
					"it waits for; SIGKILL would restart the whole instance."));
	pfree(quoted.data);
}

static bool
is_slow_to_exit(const ZklSlot *slot)
{
	return slot->termination != ZKL_NOT_TERMINATED && slot->owner.epoch != ZKL_NO_EPOCH;
}

void
zkl_slow_exit_notice(void)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (is_slow_to_exit(&zkl_shared->slots[i]) &&
			!atomic_exchange(&zkl_shared->has_slow_exits, true))
			zkl_process_wake(&zkl_shared->worker);
}

void
zkl_slow_exit_report(int64 now_us)
{
	if (!zkl_shared->has_slow_exits || !atomic_exchange(&zkl_shared->has_slow_exits, false))
		return;
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];
		ZklTerminationReason reason;
		int64 delay_us;
		bool is_due;
		int pid;

		if (!is_slow_to_exit(slot) || !LWLockConditionalAcquire(&slot->pid_lock, LW_EXCLUSIVE))
			continue;
		pid = slot->pid;
		reason = slot->termination;
		delay_us = now_us - slot->terminated_us;
		is_due = reason != ZKL_NOT_TERMINATED &&
				 delay_us >= Max(FIRST_REPORT_US, 2 * slot->logged_delay_us);
		if (is_due)
			slot->logged_delay_us = delay_us;
		LWLockRelease(&slot->pid_lock);
		if (is_due)
			report(slot, pid, reason, delay_us);
	}
}

/*
 * lock_wait.c
 *	  Publishes this backend's wait for a lock, and reports on one that lasts.
 *
 * A waiter never asks ZooKeeper who is in its way. It has the worker find out, and reads the
 * worker's wait report in its slot.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/timestamp.h"

#include "backend/lock/arguments.h"
#include "backend/lock/lock_wait.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "core/format/frame.h"
#include "shared/compat.h"
#include "shared/requests.h"
#include "shared/settings.h"

/* The log line waits this long for the holder's name. */
#define LOG_PATIENCE_US (2 * ZKL_SECOND)

/* A shorter lock_timeout is not worth a question to the holder's instance. */
#define SHORTEST_LOOKED_UP_US (100 * ZKL_MS)

#define LONGEST_LOOK_GAP_US (60 * ZKL_SECOND)

typedef struct Wait
{
	const ZklRequest *request; /* NULL while there is none */
	const ZklKey *key;
	int64 began_us;
	int64 gives_up_us;
	int64 ask_holders_us;
	int64 detect_us;
	int64 look_us; /* when to check for a queue behind this backend's holds */
	int64 log_us;
	bool is_logged;
} Wait;

static Wait wait;

void
zkl_lock_wait_begin(const ZklRequest *request, const ZklKey *key, const ZklTerms *terms,
					int64 now_us)
{
	int64 timeout_us = LockTimeout > 0 ? Max(LockTimeout * ZKL_MS - terms->waited_us, ZKL_MS) : 0;

	wait = (Wait){.request = request,
				  .key = key,
				  .began_us = now_us,
				  .gives_up_us = timeout_us > 0 ? now_us + timeout_us : ZKL_NEVER,
				  .ask_holders_us =
					  timeout_us >= SHORTEST_LOOKED_UP_US ? now_us + timeout_us / 2 : ZKL_NEVER,
				  .detect_us = now_us + DeadlockTimeout * ZKL_MS,
				  .look_us = now_us + DeadlockTimeout * ZKL_MS,
				  .log_us = ZKL_NEVER};
	zkl_slot->activity.waits_since = GetCurrentTimestamp();
	zkl_slot->activity.awaited = request;
	zkl_slot->activity.wait_scope = zkl_scope_shown(terms->scope);
	zkl_slot->activity.waits_for = request->id;
}

static char *
describe_lock(ZklMode mode, ZklText name)
{
	const char *shown = zkl_text_for_message(name.bytes, name.len);

	if (mode == ZKL_PERMIT)
		return psprintf("a permit of zklock semaphore \"%s\"", shown);
	return psprintf("%s zklock lock \"%s\"", zkl_mode_name(mode), shown);
}

static char *
describe_wait(void)
{
	return describe_lock(wait.request->mode, (ZklText){zkl_key_name(wait.key), wait.key->name_len});
}

static ZklHolders
local_holders(void)
{
	ZklHolders holders = {0};

	zkl_step_begin();
	if (wait.request->ticket != NULL)
	{
		ZKL_EACH(ZklTicket, ticket, &wait.request->ticket->lock->tickets)
		{
			ZKL_EACH(ZklRequest, request, &ticket->holders)
			{
				if (request->owner != &zkl_slot->owner && holders.count++ == 0)
					holders.pid = ZKL_CONTAINER(ZklSlot, owner, request->owner)->activity.pid;
			}
		}
	}
	zkl_step_end();
	zkl_settings_instance_name(holders.instance);
	return holders;
}

/*
 * Returns a sentence with a leading space, or "" if no holder is known. Local holders are
 * preferred, since the lock table is fresher than any wait report.
 */
static const char *
describe_holders(void)
{
	ZklHolders holders = local_holders();
	bool is_local = holders.count > 0;

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	if (!is_local && zkl_slot->activity.holders_for == wait.request->id)
		holders = zkl_slot->activity.holders;
	LWLockRelease(zkl_shared->status_lock);
	if (holders.count == 0)
		return "";
	return psprintf(" It %s held by process %d on instance \"%s\"%s.",
					is_local ? "is" : "was last seen", holders.pid, holders.instance,
					holders.count > 1 ? ", among others" : "");
}

static char *
describe_waiter(const ZklFrame *waiter)
{
	ZklText instance = waiter->texts[ZKL_CYCLE_INSTANCE];

	return psprintf("%d on instance \"%s\"", (int) waiter->numbers[0],
					zkl_text_for_message(instance.bytes, instance.len));
}

static const char *
describe_awaited_lock(const ZklFrame *waiter)
{
	ZklText postgres_lock = waiter->texts[ZKL_CYCLE_POSTGRES_LOCK];
	ZklText own_root = {wait.key->bytes, wait.key->root_len};

	if (waiter->texts[ZKL_CYCLE_NAME].len == 0)
		return zkl_text_for_message(postgres_lock.bytes, postgres_lock.len);
	if (zkl_text_compare(waiter->texts[ZKL_CYCLE_ROOT], own_root) != 0)
		return "a zklock lock under another root";
	return describe_lock((ZklMode) waiter->numbers[1], waiter->texts[ZKL_CYCLE_NAME]);
}

static char *
describe_cycle(const ZklCycle *cycle)
{
	ZklText rest = {cycle->frames, cycle->len};
	ZklFrame victim = {0};
	ZklFrame waiter;
	StringInfoData lines;
	int shown = 0;

	initStringInfo(&lines);
	for (; zkl_frame_read(&rest, &waiter); shown++)
	{
		if (shown == 0)
			victim = waiter;
		else
			appendStringInfo(&lines, "; blocked by process %s.\n", describe_waiter(&waiter));
		appendStringInfo(&lines, "Process %s waits for %s", describe_waiter(&waiter),
						 describe_awaited_lock(&waiter));
	}
	if (shown == cycle->waiter_count)
		appendStringInfo(&lines, "; blocked by process %s.", describe_waiter(&victim));
	else
		appendStringInfo(&lines, "; the cycle has %d more.", cycle->waiter_count - shown);
	return lines.data;
}

static void
report_deadlock(void)
{
	ZklCycle cycle;

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	cycle = zkl_slot->activity.cycle;
	LWLockRelease(zkl_shared->status_lock);
	zkl_activity_count(ZKL_COUNT_DEADLOCKS, 1);
	ereport(ERROR, errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
			errdetail_internal("%s", describe_cycle(&cycle)),
			errhint("Release any session locks and retry. Taking locks in one order, as "
					"zk_lock_all does, avoids this."));
}

static void
report_timeout(void)
{
	bool is_connected = zkl_shared->table->connected;
	const char *holders = describe_holders();

	zkl_activity_count(ZKL_COUNT_TIMEOUTS, 1);
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("canceling statement due to lock timeout"),
			errdetail("It waited for zklock lock \"%s\".%s%s", zkl_name_for_message(wait.key),
					  holders, is_connected ? "" : " ZooKeeper cannot be reached."),
			is_connected ? errhint("Look for the lock in zk_locks, or raise \"lock_timeout\".")
						 : errhint("Run zk_check()."));
}

static void
log_wait(int64 now_us)
{
	const char *holders = describe_holders();

	wait.log_us = ZKL_NEVER;
	wait.is_logged = true;
	ereport(
		LOG,
		errmsg("process %d still waiting for %s after %.3f ms", MyProcPid, describe_wait(),
			   (double) (now_us - wait.began_us) / ZKL_MS),
		errdetail("%s", holders[0] != '\0'
							? holders + 1
							: "No instance that answers holds it; zk_locks shows the tickets."));
}

static void
ask_worker(_Atomic bool *wish, int64 *due_us)
{
	*due_us = ZKL_NEVER;
	*wish = true;
	zkl_process_wake(&zkl_shared->worker);
}

static void
ask_for_holders(void)
{
	zkl_slot->activity.wants_holders_for = wait.request->id;
	ask_worker(&zkl_shared->wants_holders, &wait.ask_holders_us);
}

/*
 * Asks for deadlock detection if somebody waits behind one of this backend's holds. The news of
 * such a waiter may come late, so uncontended holds are checked again, at growing intervals.
 */
static void
look_behind_holds(int64 now_us)
{
	if (zkl_slot->owner.held == 0)
		wait.look_us = ZKL_NEVER;
	else if (zkl_requests_has_contended_hold(zkl_slot))
		ask_worker(&zkl_shared->wants_detection, &wait.look_us);
	else
		wait.look_us = now_us + Min(now_us - wait.began_us, LONGEST_LOOK_GAP_US);
}

int64
zkl_lock_wait_work(int64 now_us)
{
	const ZklActivity *activity = &zkl_slot->activity;

	if (activity->cycle_for == wait.request->id)
		report_deadlock();
	if (now_us >= wait.gives_up_us)
		report_timeout();
	if (now_us >= wait.look_us)
		look_behind_holds(now_us);
	if (now_us >= wait.detect_us)
	{
		ask_worker(&zkl_shared->has_long_wait, &wait.detect_us);
		if (log_lock_waits)
		{
			wait.log_us = now_us + LOG_PATIENCE_US;
			wait.ask_holders_us = now_us;
		}
	}
	if (now_us >= wait.ask_holders_us)
		ask_for_holders();
	if (wait.log_us != ZKL_NEVER &&
		(now_us >= wait.log_us || activity->holders_for == wait.request->id))
		log_wait(now_us);
	return zkl_earlier(zkl_earlier(wait.gives_up_us, wait.ask_holders_us),
					   zkl_earlier(zkl_earlier(wait.detect_us, wait.look_us), wait.log_us));
}

void
zkl_lock_wait_end(void)
{
	if (wait.request == NULL)
		return;
	zkl_slot->activity.waits_for = 0;
	zkl_activity_count(ZKL_COUNT_WAIT_US, zkl_now_us() - wait.began_us);
	wait.request = NULL;
}

void
zkl_lock_wait_finish(void)
{
	if ((wait.is_logged || wait.log_us != ZKL_NEVER) && wait.request->outcome == ZKL_GRANTED)
		ereport(LOG, errmsg("process %d acquired %s after %.3f ms", MyProcPid, describe_wait(),
							(double) (zkl_now_us() - wait.began_us) / ZKL_MS));
	zkl_lock_wait_end();
}

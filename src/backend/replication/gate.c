/*
 * gate.c
 *	  Waits until this database has the commits of a lock's earlier holders.
 *
 * The backend first waits with the lock granted, so that no newer holder can add to what it lacks.
 * If that takes long, it steps aside: a stopped link must not hold up the other instances. Once it
 * has caught up it queues again, with twice the patience, so that it outlasts any steady lag.
 */
#include "postgres.h"

#include "replication/origin.h"
#include "utils/inval.h"

#include "backend/lock/arguments.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "backend/process/snapshot.h"
#include "backend/process/wait.h"
#include "backend/replication/gate.h"
#include "backend/replication/lag.h"
#include "backend/replication/obstruction.h"
#include "backend/zookeeper/outage.h"
#include "shared/compat.h"
#include "shared/replication/state.h"
#include "shared/settings.h"

#define FIRST_PATIENCE_US (500 * ZKL_MS)
#define MOST_DOUBLINGS 16

/* Nothing announces that a commit has been applied, so it is polled for: less often with age. */
#define LONGEST_POLL_US (50 * ZKL_MS)

/* How soon a dropped subscription, or a promotion, is noticed. */
#define RELIST_US (100 * ZKL_MS)

typedef struct Wait
{
	const ZklGateAttempt *attempt;
	bool is_granted;
	int64 began_us;
	int64 known_us; /* when the lag was last known */
	int64 relist_us;
	int64 inspect_us;
	bool is_logged;
	MemoryContext sources_memory;
	ZklLagProbe probe;
	ZklLag lag;
	ZklConflict conflict;
} Wait;

/* An apply worker may take a lock in a trigger, and cannot wait for itself. */
static bool
applies(void)
{
	if (!zkl_settings.wait_for_replication || !zkl_sources_may_exist() ||
		replorigin_session_origin != InvalidRepOriginId)
		return false;
	if (RecoveryInProgress())
		zkl_drop_needless_snapshot();
	return true;
}

static ZklSource *
lagging_source(const Wait *wait)
{
	return list_nth(wait->probe.sources, wait->lag.feed);
}

static char *
describe(const Wait *wait)
{
	const char *name = zkl_name_for_message(wait->attempt->key);

	if (wait->lag.kind != ZKL_BEHIND)
		return psprintf("It waited for ZooKeeper to tell what zklock lock \"%s\" needs replicated.",
						name);
	return psprintf(
		"zklock lock \"%s\" needs commits from instance \"%s\" that %s has not applied.", name,
		wait->lag.upstream, zkl_source_describe(lagging_source(wait)));
}

static int64
lock_timeout_us(const ZklGateAttempt *attempt)
{
	return LockTimeout > 0 ? attempt->began_us - attempt->terms->waited_us + LockTimeout * ZKL_MS
						   : ZKL_NEVER;
}

static int64
try_timeout_us(const ZklGateAttempt *attempt)
{
	return attempt->timeout_us != ZKL_NEVER
			   ? attempt->began_us +
					 Max(attempt->timeout_us, zkl_settings.connect_timeout_ms * ZKL_MS)
			   : ZKL_NEVER;
}

/* With the lock granted, an unknown lag gets one round trip: it may well turn out to be none. */
static void
check_timeouts(const Wait *wait, int64 now_us)
{
	bool is_lock_timeout = now_us >= lock_timeout_us(wait->attempt);

	if (wait->lag.kind == ZKL_LAG_UNKNOWN)
	{
		zkl_outage_check(wait->known_us, true);
		if (wait->is_granted)
			return;
	}
	if (!is_lock_timeout && now_us < try_timeout_us(wait->attempt))
		return;
	zkl_activity_count(ZKL_COUNT_TIMEOUTS, 1);
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			is_lock_timeout ? errmsg("canceling statement due to lock timeout")
							: errmsg("timed out waiting for replication"),
			errdetail_internal("%s", describe(wait)),
			errhint("Mend the replication; see zk_check(). For a lock that guards no replicated "
					"data, turn \"zklock.wait_for_replication\" off."));
}

static bool
is_deadlocked(Wait *wait)
{
	const ZklSource *source = lagging_source(wait);

	if (source->kind == ZKL_SOURCE_PRIMARY)
		return zkl_obstructs_recovery(&wait->conflict);
	return source->applier != 0 && zkl_obstructs_applier(source->applier);
}

static void
inspect_long_wait(Wait *wait, int64 now_us)
{
	wait->inspect_us = now_us + DeadlockTimeout * ZKL_MS;
	if (is_deadlocked(wait))
	{
		zkl_activity_count(ZKL_COUNT_DEADLOCKS, 1);
		ereport(ERROR, errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
				errdetail("%s It cannot, until this transaction ends.", describe(wait)),
				errhint("Retry, and take the lock first, in a statement of its own."));
	}
	if (log_lock_waits && !wait->is_logged && !wait->is_granted)
	{
		ereport(
			LOG,
			errmsg("process %d still waiting for replication from instance \"%s\" after %.3f ms",
				   MyProcPid, wait->lag.upstream,
				   (double) (now_us - wait->attempt->began_us) / ZKL_MS),
			errdetail_internal("%s", describe(wait)));
		wait->is_logged = true;
	}
}

/* Shows a wait without the locks to the views and the deadlock detector. */
static void
show_wait(const Wait *wait)
{
	ZklReplicationWait *shown = &zkl_slot->activity.replication;
	const ZklTerms *terms = wait->attempt->terms;
	int applier = lagging_source(wait)->applier;
	TimestampTz now = GetCurrentTimestamp();
	const ZklStep *step;

	if (shown->is_aside && shown->applier == applier &&
		strcmp(shown->upstream, wait->lag.upstream) == 0)
		return;
	step = zkl_step_begin();
	if (!shown->is_aside)
		shown->since = now - (step->now_us - wait->attempt->began_us);
	shown->is_aside = true;
	shown->mode = terms->mode;
	shown->permits = terms->permits;
	shown->scope = zkl_scope_shown(terms->scope);
	shown->applier = applier;
	strlcpy(shown->upstream, wait->lag.upstream, sizeof(shown->upstream));
	zkl_key_copy(&shown->key, wait->attempt->key);
	zkl_step_end();

	/* The detector sees this wait only now, and it may close a cycle. */
	zkl_shared->has_long_wait = true;
	zkl_process_wake(&zkl_shared->worker);
}

static void
hide_wait(int code, Datum argument)
{
	ZklReplicationWait *shown = &zkl_slot->activity.replication;

	if (shown->is_aside)
	{
		zkl_step_begin();
		shown->is_aside = false;
		zkl_step_end();
	}
	shown->is_waiting = false;
}

static void
list_sources(Wait *wait, int64 now_us)
{
	MemoryContext caller = MemoryContextSwitchTo(wait->sources_memory);

	wait->relist_us = now_us + RELIST_US;
	MemoryContextReset(wait->sources_memory);
	AcceptInvalidationMessages();
	wait->probe.sources = zkl_sources_list();

	/* Reading the catalogs may have pinned a snapshot again. */
	zkl_drop_needless_snapshot();
	MemoryContextSwitchTo(caller);
}

/*
 * When to give the locks up. If the last wait on this instance found replication stalled, the first
 * sign of a lag is enough.
 */
static int64
step_aside_us(const Wait *wait)
{
	int failures = wait->attempt->failures;

	if (!wait->is_granted)
		return ZKL_NEVER;
	if (failures == 0 && zkl_replication->is_stalled && wait->lag.kind == ZKL_BEHIND)
		return 0;
	return wait->began_us + (FIRST_PATIENCE_US << Min(failures, MOST_DOUBLINGS));
}

static bool
catch_up(Wait *wait)
{
	for (int64 now_us = wait->began_us;; now_us = zkl_now_us())
	{
		int64 gap_us = zkl_replication_poll_gap_us(now_us - wait->began_us, LONGEST_POLL_US);

		if (now_us >= wait->relist_us)
			list_sources(wait, now_us);
		wait->lag = zkl_lag_look(&wait->probe);
		if (wait->lag.kind == ZKL_CAUGHT_UP)
			return true;
		if (wait->lag.kind == ZKL_BEHIND)
			wait->known_us = now_us;
		check_timeouts(wait, now_us);
		if (now_us >= step_aside_us(wait))
			return false;
		if (wait->lag.kind == ZKL_BEHIND && !wait->is_granted)
			show_wait(wait);
		if (wait->lag.kind == ZKL_BEHIND && now_us >= wait->inspect_us)
			inspect_long_wait(wait, now_us);
		zkl_wait(ZKL_WAIT_FOR_REPLICATION, wait->began_us, now_us + gap_us);
	}
}

static bool
await(const ZklGateAttempt *attempt, bool is_granted)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "zklock replication", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Wait *wait = palloc0(sizeof(Wait));
	bool has_caught_up;

	wait->attempt = attempt;
	wait->is_granted = is_granted;
	wait->known_us = wait->began_us = zkl_now_us();
	wait->inspect_us = zkl_later(wait->began_us, attempt->began_us + DeadlockTimeout * ZKL_MS);
	wait->sources_memory = AllocSetContextCreate(memory, "zklock sources", ALLOCSET_SMALL_SIZES);
	zkl_lag_begin(&wait->probe, NIL);
	zkl_slot->activity.replication.is_waiting = true;
	PG_ENSURE_ERROR_CLEANUP(hide_wait, 0);
	{
		has_caught_up = catch_up(wait);
	}
	PG_END_ENSURE_ERROR_CLEANUP(hide_wait, 0);
	hide_wait(0, 0);
	if (zkl_replication->is_stalled == has_caught_up)
		zkl_replication->is_stalled = !has_caught_up;
	zkl_activity_count(ZKL_COUNT_WAIT_US, zkl_now_us() - wait->began_us);
	if (wait->is_logged)
		ereport(LOG, errmsg("process %d caught up with replication after %.3f ms", MyProcPid,
							(double) (zkl_now_us() - attempt->began_us) / ZKL_MS));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return has_caught_up;
}

const ZklGate zkl_replication_gate = {applies, await};

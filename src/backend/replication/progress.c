/*
 * progress.c
 *	  Reads the state of recovery, of replication origins and of apply workers.
 */
#include "postgres.h"

#include "postmaster/bgworker.h"
#include "replication/origin.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "storage/procarray.h"

#include "backend/replication/progress.h"
#include "shared/compat.h"
#include "shared/state.h"

/* Long enough for recovery to notice WAL that has just come in. */
#define STARVED_US (200 * ZKL_MS)

ZklDrain
zkl_progress_begin_drain(void)
{
	return (ZklDrain){.received = Max(GetWalRcvWriteRecPtr(), GetWalRcvFlushRecPtr(NULL, NULL))};
}

static bool
recovery_lacks_wal(void)
{
	for (uint32 i = zkl_max_backends(); i < ProcGlobal->allProcCount; i++)
	{
		uint32 event = ProcGlobal->allProcs[i].wait_event_info;

		if (event == WAIT_EVENT_RECOVERY_WAL_STREAM ||
			event == WAIT_EVENT_RECOVERY_RETRIEVE_RETRY_INTERVAL)
			return true;
	}
	return false;
}

/* What was received may end within a record, which is then never replayed. */
static bool
is_drained(ZklDrain *drain, uint64 replayed)
{
	if (replayed >= drain->received)
		return true;
	if (replayed != drain->starved_at || !recovery_lacks_wal())
	{
		drain->starved_at = replayed;
		drain->starved_since_us = zkl_now_us();
	}
	return zkl_now_us() >= drain->starved_since_us + STARVED_US;
}

static ZklFeed
sample_recovery(ZklDrain *drain)
{
	ZklFeed feed = {.system = GetSystemIdentifier()};
	uint64 received = GetWalRcvFlushRecPtr(NULL, &feed.timelines[1]);

	feed.visible = GetXLogReplayRecPtr(&feed.timelines[0]);
	feed.is_drained = is_drained(drain, feed.visible);

	/* Until it streams, a standby does not know how much it had received before its start. */
	if (PrimarySlotName != NULL && PrimarySlotName[0] != '\0' &&
		WalRcv->walRcvState == WALRCV_STREAMING && WalRcv->latestWalEnd != InvalidXLogRecPtr)
		feed.slot_has = Max(received, feed.visible);
	return feed;
}

/*
 * An apply worker notes the position of each message, and of each keepalive, before it acts on it.
 * So once it is back in its main loop, all up to there is visible, or was not meant for it.
 */
static PGPROC *
find_built_in_applier(const ZklSource *source, uint64 *passed)
{
	const volatile LogicalRepWorker *worker;
	PGPROC *process;

	LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
	worker = logicalrep_worker_find(source->id, InvalidOid, true);
	process = worker != NULL ? worker->proc : NULL;
	if (process != NULL)
	{
		uint64 noted = worker->last_lsn;

		pg_read_barrier();
		if (process->wait_event_info == WAIT_EVENT_LOGICAL_APPLY_MAIN)
			*passed = noted;
	}
	LWLockRelease(LogicalRepWorkerLock);
	return process;
}

static PGPROC *
find_pglogical_applier(const ZklSource *source)
{
	char wanted[BGW_MAXLEN];

	snprintf(wanted, sizeof(wanted), "pglogical apply %u:%u", MyDatabaseId, source->id);
	for (int i = 0; i < zkl_max_backends(); i++)
	{
		PGPROC *process = &ProcGlobal->allProcs[i];
		const char *type = process->pid != 0 && process->databaseId == MyDatabaseId
							   ? GetBackgroundWorkerTypeByPid(process->pid)
							   : NULL;

		if (type != NULL && strcmp(type, wanted) == 0)
			return process;
	}
	return NULL;
}

/* Is it asleep for want of a message or a connection? */
static bool
is_idle(const PGPROC *applier)
{
	uint32 event = ((const volatile PGPROC *) applier)->wait_event_info;

	return event == WAIT_EVENT_LOGICAL_APPLY_MAIN || event == PG_WAIT_EXTENSION ||
		   (event & ZKL_WAIT_CLASS_MASK) == PG_WAIT_CLIENT;
}

static uint64
read_origin(const ZklSource *source, bool flushes)
{
	char name[NAMEDATALEN];
	RepOriginId origin;

	if (source->kind == ZKL_SOURCE_PGLOGICAL)
		strlcpy(name, NameStr(source->slot), sizeof(name));
	else
		snprintf(name, sizeof(name), "pg_%u", source->id);
	origin = replorigin_by_name(name, true);
	return origin != InvalidRepOriginId ? replorigin_get_progress(origin, flushes) : 0;
}

/* An origin advances before its commit is visible, so it counts only once the worker is idle. */
static ZklFeed
sample_subscription(ZklSource *source)
{
	ZklFeed feed = {.slot = zkl_position_hash_slot(NameStr(source->slot))};
	uint64 applied = read_origin(source, false);
	const PGPROC *applier = source->kind == ZKL_SOURCE_PGLOGICAL
								? find_pglogical_applier(source)
								: find_built_in_applier(source, &feed.visible);

	source->applier = applier != NULL ? applier->pid : 0;
	feed.is_drained = applier == NULL || is_idle(applier);
	if (feed.is_drained)
		feed.visible = Max(feed.visible, applied);
	return feed;
}

ZklFeed
zkl_progress_sample(ZklSource *source, ZklDrain *drain)
{
	return source->kind == ZKL_SOURCE_PRIMARY ? sample_recovery(drain)
											  : sample_subscription(source);
}

/*
 * Only the publisher can tell that pglogical has got past commits that were not sent to it, and it
 * needs the apply worker's report for that. It sends none while it has unflushed commits,
 * and the WAL writer takes 200 ms or more. So this flushes them, and wakes the apply worker.
 */
void
zkl_progress_hasten(ZklSource *source)
{
	PGPROC *applier;

	if (source->kind != ZKL_SOURCE_PGLOGICAL || read_origin(source, false) == source->flushed)
		return;
	source->flushed = read_origin(source, true);
	if ((applier = find_pglogical_applier(source)) != NULL)
		SetLatch(&applier->procLatch);
}

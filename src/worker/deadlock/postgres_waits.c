/*
 * postgres_waits.c
 *	  Reads the lock manager's waits from the processes' shared state.
 *
 * A wait is identified by its start time. What is read without a lock counts only if the start time
 * has not changed meanwhile.
 *
 * Only what can be part of a cycle through a zklock lock is reported: the waits that lead on from
 * zklock's holders and waiters, to backends that wait in turn. pg_blocking_pids would name all who
 * are ahead in a queue, at a quadratic cost for each waiter.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "shared/peers/instance_snapshot.h"
#include "shared/state.h"
#include "worker/deadlock/postgres_waits.h"

/* These keep the worker responsive, whatever the lock manager holds. */
#define MAX_STEPS 4000000
#define MAX_EDGES 50000

/* A process that waits for a lock of either kind, or whose parallel worker does. */
typedef struct Waiter
{
	int pid;
	PGPROC *process; /* NULL unless it waits in the lock manager itself */
	TimestampTz start;
	const LockInstanceData *queued; /* valid while its queue is being read */
	int applier;					/* whom it waits for, if it waits for replication */
	bool waits_in_zklock;
	bool is_reached;
} Waiter;

typedef struct Search
{
	StringInfo out; /* or NULL */
	MemoryContext memory;
	HTAB *waiters;
	List *reached; /* pids */
	int steps;
	int edges;
	bool leads_to_zklock;
} Search;

/*
 * When the process began to wait, or 0 if it does not wait. A cancelled wait leaves waitStart set,
 * so waitLock is checked too.
 */
static TimestampTz
wait_start(PGPROC *process)
{
	pg_read_barrier();
	return process->waitLock != NULL ? (TimestampTz) pg_atomic_read_u64(&process->waitStart) : 0;
}

TimestampTz
zkl_postgres_waits_first_after(TimestampTz after)
{
	TimestampTz first = DT_NOEND;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		TimestampTz start = wait_start(&ProcGlobal->allProcs[i]);

		if (start > after && start != 0)
			first = Min(first, start);
	}
	return first;
}

static Waiter *
find_waiter(const Search *search, int pid)
{
	return hash_search(search->waiters, &pid, HASH_FIND, NULL);
}

static Waiter *
add_waiter(Search *search, int pid)
{
	bool found;
	Waiter *waiter = hash_search(search->waiters, &pid, HASH_ENTER, &found);

	if (!found)
		*waiter = (Waiter){.pid = pid};
	return waiter;
}

/*
 * Adds the process to those that the search follows. Returns false if it waits for nothing, as is
 * true of a prepared transaction, which has no pid.
 */
static bool
reach(Search *search, int pid)
{
	Waiter *waiter = pid != 0 ? find_waiter(search, pid) : NULL;

	if (waiter != NULL && !waiter->is_reached)
	{
		MemoryContext caller = MemoryContextSwitchTo(search->memory);

		waiter->is_reached = true;
		search->reached = lappend_int(search->reached, pid);
		MemoryContextSwitchTo(caller);
	}
	return waiter != NULL;
}

static void
note_replication_wait(Search *search, const ZklActivity *activity)
{
	Waiter *waiter = add_waiter(search, activity->pid);

	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	if (activity->replication.is_aside && waiter->process == NULL)
	{
		waiter->applier = activity->replication.applier;
		waiter->start = activity->replication.since;
	}
	LWLockRelease(zkl_shared->table_lock);
}

static void
find_starts(Search *search)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *process = &ProcGlobal->allProcs[i];
		TimestampTz start = wait_start(process);
		const PGPROC *leader = ((volatile PGPROC *) process)->lockGroupLeader;
		Waiter *waiter;

		if (start == 0)
			continue;
		waiter = add_waiter(search, process->pid);
		waiter->process = process;
		waiter->start = start;
		if (leader != NULL)
			add_waiter(search, leader->pid);
	}
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		const ZklSlot *slot = &zkl_shared->slots[i];
		bool waits = slot->activity.waits_for != 0;

		if (slot->activity.replication.is_waiting)
			note_replication_wait(search, &slot->activity);
		if (waits)
			add_waiter(search, slot->activity.pid)->waits_in_zklock = true;
		if (waits || slot->owner.held > 0)
			reach(search, slot->activity.pid);
	}
}

static void
append_edge(Search *search, ZklPostgresWait *wait, int blocker)
{
	if (blocker == wait->pid || !reach(search, blocker))
		return;
	wait->blocker = blocker;
	if (search->out != NULL)
		zkl_snapshot_append(search->out, zkl_snapshot_postgres_wait_frame(wait));
	search->leads_to_zklock |= find_waiter(search, blocker)->waits_in_zklock;
	search->edges++;
}

static void
append_wait(Search *search, const BlockedProcsData *data, const BlockedProcData *blocked,
			const Waiter *waiter)
{
	const LockInstanceData *locks = &data->locks[blocked->first_lock];
	const LockInstanceData *own = waiter->queued;
	LOCKMASK conflicts = GetLockTagsMethodTable(&own->locktag)->conflictTab[own->waitLockMode];
	ZklPostgresWait wait = {.pid = own->leaderPid, .since = waiter->start};
	StringInfoData what;

	initStringInfo(&what);
	appendStringInfo(&what, "%s on ", GetLockmodeName(DEFAULT_LOCKMETHOD, own->waitLockMode));
	DescribeLockTag(&what, &own->locktag);
	wait.what = zkl_snapshot_text(&what);
	for (int i = 0; i < blocked->num_locks; i++)
		if (locks[i].holdMask & conflicts)
			append_edge(search, &wait, locks[i].leaderPid);

	/*
	 * Of the conflicting waiters ahead, only the nearest of each mode needs an edge: whatever
	 * blocks a waiter further ahead also blocks a later waiter of the same mode.
	 */
	conflicts &= LOCKBIT_OFF(own->waitLockMode);
	for (int i = blocked->num_waiters - 1; i >= 0; i--)
	{
		const Waiter *ahead = find_waiter(search, data->waiter_pids[blocked->first_waiter + i]);

		if (ahead == NULL || ahead->queued->leaderPid == wait.pid ||
			(conflicts & LOCKBIT_ON(ahead->queued->waitLockMode)) == 0)
			continue;
		conflicts &= LOCKBIT_OFF(ahead->queued->waitLockMode);
		append_edge(search, &wait, ahead->queued->leaderPid);
	}
}

/* Adds the edges that lead from this backend and from its parallel workers. */
static void
follow(Search *search, int pid)
{
	const BlockedProcsData *data = GetBlockerStatusData(pid);
	const Waiter *own = find_waiter(search, pid);

	if (own->applier != 0)
		append_edge(
			search,
			&(ZklPostgresWait){.pid = pid, .since = own->start, .what = zkl_text("replication")},
			own->applier);
	search->steps += data->nlocks;
	for (int i = 0; i < data->nlocks; i++)
		if (data->locks[i].waitLockMode != NoLock)
			add_waiter(search, data->locks[i].pid)->queued = &data->locks[i];
	for (int i = 0; i < data->nprocs; i++)
	{
		const Waiter *waiter = find_waiter(search, data->procs[i].pid);

		if (waiter != NULL && waiter->process != NULL &&
			wait_start(waiter->process) == waiter->start)
			append_wait(search, data, &data->procs[i], waiter);
	}
}

/* Returns whether one of the waits is behind a backend that waits in zklock. */
static bool
search_waits(StringInfo out)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "zklock waits", ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch = AllocSetContextCreate(memory, "zklock queue", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(Waiter), .hcxt = memory};
	Search search = {.out = out, .memory = memory};

	search.waiters =
		hash_create("zklock waiters", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	find_starts(&search);
	for (int i = 0;
		 i < list_length(search.reached) && search.steps < MAX_STEPS && search.edges < MAX_EDGES;
		 i++)
	{
		follow(&search, list_nth_int(search.reached, i));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return search.leads_to_zklock;
}

void
zkl_postgres_waits_append(StringInfo out)
{
	search_waits(out);
}

bool
zkl_postgres_waits_lead_to_zklock(void)
{
	return zkl_postgres_waits_first_after(DT_NOBEGIN) != DT_NOEND && search_waits(NULL);
}

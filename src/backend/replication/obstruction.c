/*
 * obstruction.c
 *	  Looks for a deadlock between this backend and an apply worker, or recovery.
 *
 * A cycle that also passes through a wait for a zklock lock is left to the worker's detector.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "backend/replication/obstruction.h"
#include "shared/compat.h"
#include "shared/state.h"

#define LOOKS_WITHOUT_SNAPSHOT 3

bool
zkl_obstructs_applier(int pid)
{
	List *reached = list_make1_int(pid);

	for (int i = 0; i < list_length(reached); i++)
	{
		ArrayType *blockers = DatumGetArrayTypeP(
			DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(list_nth_int(reached, i))));
		const int32 *pids = (const int32 *) ARR_DATA_PTR(blockers);

		CHECK_FOR_INTERRUPTS();
		for (int j = 0; j < ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers)); j++)
		{
			if (pids[j] == MyProcPid)
				return true;
			reached = list_append_unique_int(reached, pids[j]);
		}
		pfree(blockers);
	}
	return false;
}

/* Of the auxiliary processes, only the one that recovers has such waits. */
static const PGPROC *
find_recovery_in_conflict(void)
{
	for (uint32 i = zkl_max_backends(); i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *process = &ProcGlobal->allProcs[i];
		uint32 event = process->wait_event_info;

		if (process->waitLock != NULL || event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT ||
			event == WAIT_EVENT_RECOVERY_CONFLICT_TABLESPACE ||
			(event & ZKL_WAIT_CLASS_MASK) == ZKL_WAIT_CLASS_BUFFER_PIN)
			return process;
	}
	return NULL;
}

static bool
holds_lock_awaited_by(int pid)
{
	const LockData *all = GetLockStatusData();

	for (int i = 0; i < all->nelements; i++)
	{
		const LockInstanceData *wait = &all->locks[i];

		if (wait->pid != pid || wait->waitLockMode == NoLock)
			continue;

		/* Recovery asks only for the lock that conflicts with all others. */
		for (LOCKMODE mode = AccessShareLock; mode <= RowExclusiveLock; mode++)
			if (zkl_lock_held_by_me(&wait->locktag, mode))
				return true;
	}
	return false;
}

static bool
waits_in_zklock(VirtualTransactionId transaction)
{
	int index = zkl_backend_index_of(transaction);

	return index >= 0 && index < zkl_shared->slot_count &&
		   (zkl_shared->slots[index].activity.replication.is_waiting ||
			zkl_shared->slots[index].activity.waits_for != 0);
}

/*
 * PostgreSQL does not show whose snapshot or pin recovery waits for. It is one of the transactions
 * that ran when the conflict was first seen. Once all of those that could end have ended, only
 * zklock's waiters are left.
 */
bool
zkl_obstructs_recovery(ZklConflict *conflict)
{
	const PGPROC *recovery = find_recovery_in_conflict();
	uint64 replayed = GetXLogReplayRecPtr(NULL);

	if (recovery == NULL)
		return false;
	if (recovery->waitLock != NULL)
		return holds_lock_awaited_by(recovery->pid);
	if (conflict->replayed != replayed)
	{
		conflict->replayed = replayed;
		conflict->looks = 0;
		conflict->suspects =
			GetCurrentVirtualXIDs(InvalidTransactionId, false, true, 0, &conflict->suspect_count);
		return false;
	}
	for (int i = 0; i < conflict->suspect_count; i++)
		if (!waits_in_zklock(conflict->suspects[i]) &&
			!VirtualXactLock(conflict->suspects[i], false))
			return false;

	/* A waiter that has a snapshot now is the likelier cause, and gets the time to fail first. */
	if (!TransactionIdIsValid(MyProc->xmin) && ++conflict->looks < LOOKS_WITHOUT_SNAPSHOT)
		return false;
	return find_recovery_in_conflict() != NULL && GetXLogReplayRecPtr(NULL) == replayed;
}

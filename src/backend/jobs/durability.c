/*
 * durability.c
 *	  Compares commits with what the synchronous standbys have confirmed.
 *
 * A cancel, a termination or a shutdown ends a commit's wait for them. The transaction is then
 * committed here, and a failover may yet lose it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"

#include "backend/jobs/durability.h"
#include "backend/process/wait.h"
#include "shared/compat.h"
#include "shared/state.h"

#define PATIENCE_US ZKL_SECOND
#define POLL_US (5 * ZKL_MS)

static bool
names_standbys(void)
{
	return max_wal_senders > 0 && SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

static bool
is_confirmed(XLogRecPtr position, int wait_mode)
{
	XLogRecPtr confirmed;

	LWLockAcquire(SyncRepLock, LW_SHARED);
	confirmed = WalSndCtl->lsn[wait_mode];
	LWLockRelease(SyncRepLock);
	return confirmed >= position;
}

bool
zkl_own_commit_is_durable(void)
{
	return !names_standbys() || !SyncRepRequested() ||
		   is_confirmed(XactLastCommitEnd, synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE
											   ? SYNC_REP_WAIT_WRITE
											   : SYNC_REP_WAIT_FLUSH);
}

/* Nothing says what another backend's synchronous_commit was, so this assumes that it was on. */
bool
zkl_all_commits_are_durable(void)
{
	int64 began_us = zkl_now_us();
	SyncRepStandbyData *standbys;
	XLogRecPtr flushed;

	/* A standby cannot tell from its own settings which standbys its primary waits for. */
	if (RecoveryInProgress())
		return false;
	if (!names_standbys())
		return true;
	flushed = zkl_flushed_lsn();
	while (!is_confirmed(flushed, SYNC_REP_WAIT_FLUSH))
	{
		if (zkl_now_us() > began_us + PATIENCE_US || SyncRepGetCandidateStandbys(&standbys) == 0)
			return false;
		zkl_wait(ZKL_WAIT_FOR_REPLICATION, began_us, zkl_now_us() + POLL_US);
	}
	return true;
}

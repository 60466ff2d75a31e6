/*
 * doubts.c
 *	  Starts a settler after the server's start or promotion, and when a run was left in doubt.
 *
 * The worker cannot do that job: it has no database, and must never wait for PostgreSQL's locks.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "shared/jobs/settler.h"
#include "shared/state.h"
#include "worker/jobs/doubts.h"

/* Settlers that follow closely on each other are spaced ever further apart. */
#define SHORTEST_GAP_US (250 * ZKL_MS)
#define LONGEST_GAP_US (60 * ZKL_SECOND)

int64
zkl_doubts_work(int64 now_us)
{
	static BackgroundWorkerHandle *settler;
	static int64 due_us;
	static int64 gap_us;
	pid_t pid;

	if (zkl_shared->doubts_are_seen_to || RecoveryInProgress() || IsBinaryUpgrade)
		return ZKL_NEVER;
	if (now_us < due_us)
		return due_us;
	if (settler != NULL && GetBackgroundWorkerPid(settler, &pid) != BGWH_STOPPED)
		return ZKL_NEVER;
	if (settler != NULL)
		pfree(settler);
	gap_us = now_us < due_us + gap_us ? Min(2 * gap_us, LONGEST_GAP_US) : SHORTEST_GAP_US;
	due_us = now_us + gap_us;
	zkl_shared->doubts_are_seen_to = true;
	settler = zkl_settler_start(InvalidOid);
	return due_us;
}

/*
 * claim.h
 *	  Decides which caller runs a job's tick.
 */
#ifndef ZKL_BACKEND_JOBS_CLAIM_H
#define ZKL_BACKEND_JOBS_CLAIM_H

#include "backend/jobs/caller.h"
#include "backend/jobs/store.h"

typedef enum ZklClaim
{
	ZKL_CLAIM_LOST,		 /* the tick is another's */
	ZKL_CLAIM_WON,		 /* this transaction has the job's lock, and the record has its run */
	ZKL_CLAIM_WON_BEFORE /* by an earlier call, whose run is under way */
} ZklClaim;

/* After ZKL_CLAIM_WON, the record is filled in, and the run's marker has yet to be added. */
extern ZklClaim zkl_job_claim(const ZklJobCaller *caller, ZklRecord *record);

/* Takes the job's lock for the transaction, or raises an error; and gives it back early. */
extern void zkl_job_lock(ZklKey *key, int64 timeout_us);
extern void zkl_job_unlock(const ZklKey *key);

#endif

/*
 * caller.h
 *	  The arguments with which a job is called.
 */
#ifndef ZKL_BACKEND_JOBS_CALLER_H
#define ZKL_BACKEND_JOBS_CALLER_H

#include "fmgr.h"
#include "utils/timestamp.h"

#include "core/format/name.h"
#include "core/jobs/details.h"

typedef struct ZklJobCaller
{
	Oid function;
	ZklKey key;
	ZklJobArguments arguments;
	int64 timeout_us;
	bool waits; /* for another caller's run */
	char role[ZKL_JOB_OWNER_SIZE];
} ZklJobCaller;

/*
 * Reads a job's name and "every", which come first; and from the given position on, "origin",
 * "attempts" and any "timeout". Raises an error if no job can run in this transaction.
 */
extern void zkl_job_caller_read(ZklJobCaller *caller, FunctionCallInfo fcinfo, int origin_position);

extern ZklSchedule zkl_job_schedule_from(const Interval *every, TimestampTz origin);
extern Interval *zkl_job_schedule_every(const ZklSchedule *schedule);

/* Writes the role's name as an owner, into ZKL_JOB_OWNER_SIZE bytes. */
extern void zkl_job_owner_from(Oid role, char *owner);

#endif

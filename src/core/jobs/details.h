/*
 * details.h
 *	  What is kept of a job beside its record: its owner, and its earlier runs.
 *
 * Release 1.0 rejects a record with anything added, so these have a znode of their own. A run joins
 * the history when the next one takes its place in the record.
 */
#ifndef ZKL_CORE_JOBS_DETAILS_H
#define ZKL_CORE_JOBS_DETAILS_H

#include "core/format/text.h"
#include "core/jobs/job.h"

#define ZKL_JOB_HISTORY 20
#define ZKL_JOB_OWNER_SIZE 256 /* even where NAMEDATALEN has been raised */

/* The stored form is always shorter. */
#define ZKL_JOB_DETAILS_SIZE 7680

typedef struct ZklPastRun
{
	ZklRun run; /* without its home and session */
	char error[ZKL_JOB_ERROR_SIZE];
} ZklPastRun;

typedef struct ZklJobDetails
{
	char owner[ZKL_JOB_OWNER_SIZE]; /* empty while only release 1.0 has called the job */
	int64_t missed_us; /* the latest tick that was not done when a later one began; 0 if none */
	int run_count;
	ZklPastRun runs[ZKL_JOB_HISTORY]; /* newest first */
} ZklJobDetails;

/* Adds the record's latest run to the history. One that is still running there has vanished. */
extern void zkl_job_details_add_latest(ZklJobDetails *details, const ZklJob *job);

/* Call this before zkl_job_begin, with the tick that is about to run. */
extern void zkl_job_details_begin(ZklJobDetails *details, const ZklJob *job, int64_t tick_us);

/* As zkl_job_finish, for a run that joined the history while it was in doubt. */
extern void zkl_job_details_finish(ZklJobDetails *details, uint64_t id, const char *error,
								   int64_t now_us);

/* Writes into ZKL_JOB_DETAILS_SIZE bytes, and returns the length. */
extern int zkl_job_details_format(const ZklJobDetails *details, char *data);
extern bool zkl_job_details_parse(ZklText data, ZklJobDetails *details);

#endif

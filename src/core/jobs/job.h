/*
 * job.h
 *	  A job's record, and the changes that runs make to it.
 *
 * A run goes from running to committing to done, or from either to failed. Its transaction commits
 * only once committing is stored. So a run that was abandoned while running has failed, and one
 * that was abandoned while committing is in doubt.
 */
#ifndef ZKL_CORE_JOBS_JOB_H
#define ZKL_CORE_JOBS_JOB_H

#include "core/format/node.h"
#include "core/jobs/schedule.h"

#define ZKL_JOB_RUNS 8
#define ZKL_JOB_ERROR_SIZE 240
#define ZKL_JOB_ATTEMPTS_MAX 1000000

/* No clock that is merely skewed runs this far ahead. */
#define ZKL_JOB_SKEW_MAX (3600 * ZKL_SECOND)

#define ZKL_JOB_VANISHED "the runner vanished before its commit"

typedef enum ZklRunState
{
	ZKL_RUN_RUNNING,
	ZKL_RUN_COMMITTING,
	ZKL_RUN_DONE,
	ZKL_RUN_FAILED
} ZklRunState;

typedef struct ZklRun
{
	ZklRunState state;
	int64_t tick_us;
	int64_t attempt;
	int64_t started_us;
	int64_t finished_us; /* 0 until it is done or has failed */
	uint64_t id;		 /* see zkl_job_run_id; the run's marker has it too */
	uint64_t home;		 /* the only place where a missing marker proves anything */
	uint64_t session;	 /* of the ticket that it runs under */
	char instance[ZKL_INSTANCE_NAME_SIZE];
} ZklRun;

typedef struct ZklJob
{
	ZklSchedule schedule;
	int64_t due_us;		  /* the tick after the last that is done; at first, the first tick */
	int64_t succeeded_us; /* when a run last succeeded or, in the next field, failed; 0 if never */
	int64_t failed_us;
	char error[ZKL_JOB_ERROR_SIZE]; /* of that failure */
	int run_count;					/* 0 for a job that has no record */
	ZklRun runs[ZKL_JOB_RUNS];		/* the latest, then earlier ticks in doubt, newest first */
} ZklJob;

typedef enum ZklJobVerdict
{
	ZKL_JOB_OPEN,
	ZKL_JOB_SPENT, /* this tick is done, or a later one has begun */
	ZKL_JOB_IN_DOUBT,
	ZKL_JOB_EXHAUSTED,
	ZKL_JOB_OTHER_SCHEDULE,
	ZKL_JOB_IN_FUTURE
} ZklJobVerdict;

/* What a caller wants. */
typedef struct ZklJobArguments
{
	ZklSchedule schedule;
	int64_t tick_us;
	int attempts;
} ZklJobArguments;

/*
 * The high half of a run's id is random. The low half names the request that holds the job's lock,
 * because one ticket may serve many requests.
 */
static inline uint64_t
zkl_job_run_id(uint32_t random, uint64_t request)
{
	return (uint64_t) random << 32 | (uint32_t) request;
}

static inline bool
zkl_job_runs_under(const ZklRun *run, uint64_t request)
{
	return (uint32_t) run->id == (uint32_t) request;
}

/* For a caller that holds the job's lock. Without the lock, only ZKL_JOB_SPENT is final. */
extern ZklJobVerdict zkl_job_judge(const ZklJob *job, const ZklJobArguments *arguments,
								   int64_t now_us);

/* Makes this the latest run of an open job, and numbers its attempt. */
extern void zkl_job_begin(ZklJob *job, const ZklSchedule *schedule, const ZklRun *run);

/* The run with this id if it is running or committing, or NULL. */
extern ZklRun *zkl_job_find_unfinished(ZklJob *job, uint64_t id);

/*
 * Finishes the run: as done if the error is NULL, else as failed. Returns false, and changes
 * nothing, unless the run was unfinished.
 */
extern bool zkl_job_finish(ZklJob *job, uint64_t id, const char *error, int64_t now_us);

/*
 * Gives the job another schedule. Its latest run then belongs to the new tick in which it began, so
 * that this tick does not run again.
 */
extern void zkl_job_reschedule(ZklJob *job, const ZklSchedule *schedule, int64_t now_us);

/* Has a whole tick gone by since the last one that is done? */
extern bool zkl_job_is_overdue(const ZklJob *job, int64_t now_us);

#endif

/*
 * job.c
 *	  Decides whether a tick may run, and moves a job's record from state to state.
 */
#include <stdio.h>
#include <string.h>

#include "core/jobs/job.h"

ZklJobVerdict
zkl_job_judge(const ZklJob *job, const ZklJobArguments *arguments, int64_t now_us)
{
	const ZklRun *latest = &job->runs[0];

	if (job->run_count == 0)
		return ZKL_JOB_OPEN;
	if (!zkl_schedule_equal(&job->schedule, &arguments->schedule))
		return ZKL_JOB_OTHER_SCHEDULE;
	if (latest->tick_us < arguments->tick_us)
		return ZKL_JOB_OPEN;
	if (latest->tick_us > now_us + ZKL_JOB_SKEW_MAX)
		return ZKL_JOB_IN_FUTURE;
	if (latest->tick_us > arguments->tick_us || latest->state == ZKL_RUN_DONE)
		return ZKL_JOB_SPENT;
	if (latest->state == ZKL_RUN_COMMITTING)
		return ZKL_JOB_IN_DOUBT;
	return latest->attempt < arguments->attempts ? ZKL_JOB_OPEN : ZKL_JOB_EXHAUSTED;
}

void
zkl_job_begin(ZklJob *job, const ZklSchedule *schedule, const ZklRun *run)
{
	ZklRun *latest = &job->runs[0];
	int64_t attempt = 1;

	if (job->run_count == 0)
		*job = (ZklJob){.schedule = *schedule, .due_us = run->tick_us, .run_count = 1};
	else if (latest->state == ZKL_RUN_COMMITTING)
	{
		/* The run in doubt stays on record. A full record drops its oldest run in doubt. */
		job->run_count += job->run_count < ZKL_JOB_RUNS;
		memmove(latest + 1, latest, (job->run_count - 1) * sizeof(ZklRun));
	}
	else
	{
		zkl_job_finish(job, latest->id, ZKL_JOB_VANISHED, run->started_us);
		attempt += latest->tick_us == run->tick_us ? latest->attempt : 0;
	}
	*latest = *run;
	latest->attempt = attempt;
}

ZklRun *
zkl_job_find_unfinished(ZklJob *job, uint64_t id)
{
	for (ZklRun *run = job->runs; run < job->runs + job->run_count; run++)
		if (run->id == id && (run->state == ZKL_RUN_RUNNING || run->state == ZKL_RUN_COMMITTING))
			return run;
	return NULL;
}

static void
record_failure(ZklJob *job, const char *error, int64_t now_us)
{
	job->failed_us = now_us;
	snprintf(job->error, sizeof(job->error), "%s", error);
	for (char *at = job->error; *at != '\0'; at++)
		if ((unsigned char) *at < ' ')
			*at = ' ';
}

bool
zkl_job_finish(ZklJob *job, uint64_t id, const char *error, int64_t now_us)
{
	ZklRun *run = zkl_job_find_unfinished(job, id);

	if (run == NULL)
		return false;
	run->state = error == NULL ? ZKL_RUN_DONE : ZKL_RUN_FAILED;
	run->finished_us = now_us;
	if (error != NULL)
		record_failure(job, error, now_us);
	else if (run->tick_us >= job->due_us)
	{
		job->due_us = zkl_earlier(zkl_schedule_next(&job->schedule, run->tick_us), ZKL_TIME_MAX);
		job->succeeded_us = now_us;
	}
	if (run != job->runs)
	{
		job->run_count--;
		memmove(run, run + 1, (job->runs + job->run_count - run) * sizeof(ZklRun));
	}
	return true;
}

void
zkl_job_reschedule(ZklJob *job, const ZklSchedule *schedule, int64_t now_us)
{
	ZklRun *latest = &job->runs[0];

	/* A run that had to wait may have begun after its tick was over. */
	int64_t began_us = zkl_earlier(zkl_later(latest->started_us, latest->tick_us),
								   zkl_schedule_next(&job->schedule, latest->tick_us) - 1);

	/* New ticks that are already over were never due, unless the job was overdue before. */
	int64_t due_us =
		zkl_schedule_tick(schedule, zkl_job_is_overdue(job, now_us) ? job->due_us : now_us);

	if (latest->state == ZKL_RUN_DONE)
		due_us = zkl_later(due_us, zkl_schedule_next(schedule, began_us));
	job->schedule = *schedule;
	job->due_us = zkl_earlier(zkl_later(due_us, ZKL_TIME_MIN), ZKL_TIME_MAX);
	latest->tick_us = zkl_later(zkl_schedule_tick(schedule, began_us), ZKL_TIME_MIN);
}

bool
zkl_job_is_overdue(const ZklJob *job, int64_t now_us)
{
	return now_us >= zkl_schedule_next(&job->schedule, job->due_us);
}

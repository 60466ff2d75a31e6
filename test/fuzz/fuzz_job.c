/*
 * fuzz_job.c
 *	  Reads the input as a job's record, and takes whatever parses through a run and a change of
 *	  schedule.
 */
#include "core/jobs/job_format.h"
#include "fuzz.h"

#define LONGEST_RUN                                                                                \
	"committing -62135596800000000 1000000 -62135596800000000 -62135596800000000 "                 \
	"ffffffffffffffff ffffffffffffffff ffffffffffffffff " TEN("123456") "123\n"

const char *const fuzz_seeds[] = {
	"zklock-job 1\n0 86400000000 978307200000000 1798848000000000 0 0 \n"
	"running 1798848000000000 1 1798858800000000 0 1f 2e 3d a\n",
	"zklock-job 1\n0 86400000000 978307200000000 1798934400000000 1798858801000000 0 \n"
	"done 1798848000000000 1 1798858800000000 1798858801000000 1f 2e 3d a\n",
	"zklock-job 1\n1 0 951782400000000 5 6 7 22012: division by zero\n"
	"done 951782400000000 3 1 2 a b c db:5432\ncommitting -1 1 1 0 d e f b\n",
	"zklock-job 1\n0 3155760000000000 -62135596800000000 253402300799999999 0 0 " TEN(
		"12345678901234567890123") "\n" LONGEST_RUN LONGEST_RUN LONGEST_RUN LONGEST_RUN LONGEST_RUN
		LONGEST_RUN LONGEST_RUN LONGEST_RUN,
	NULL};

static void
check_ticks(const ZklSchedule *schedule, int64_t time_us)
{
	int64_t tick_us = zkl_schedule_tick(schedule, time_us);
	int64_t next_us = zkl_schedule_next(schedule, time_us);

	ZKL_CHECK(tick_us <= time_us && time_us < next_us);
	ZKL_CHECK(zkl_schedule_tick(schedule, tick_us) == tick_us);
	ZKL_CHECK(zkl_schedule_tick(schedule, next_us - 1) == tick_us);
	ZKL_CHECK(zkl_schedule_tick(schedule, next_us) == next_us);
	ZKL_CHECK(zkl_schedule_equal(schedule, schedule));
}

static void
check_readable(const ZklJob *job)
{
	char *data = fuzz_alloc(ZKL_JOB_DATA_SIZE);
	ZklJob again;

	ZKL_CHECK(zkl_job_parse(data, zkl_job_format(job, data), &again));
	ZKL_CHECK(again.run_count == job->run_count);
}

static void
check_run(ZklJob job, int64_t now_us, const char *error)
{
	ZklJobArguments arguments = {job.schedule, zkl_schedule_tick(&job.schedule, now_us), 3};
	ZklRun run = {.tick_us = arguments.tick_us, .started_us = now_us};

	if (arguments.tick_us < ZKL_TIME_MIN || zkl_job_judge(&job, &arguments, now_us) != ZKL_JOB_OPEN)
		return;
	zkl_job_begin(&job, &arguments.schedule, &run);
	check_readable(&job);
	ZKL_CHECK(zkl_job_finish(&job, run.id, error, now_us));
	check_readable(&job);
	if (error == NULL)
	{
		ZKL_CHECK(zkl_job_judge(&job, &arguments, now_us) == ZKL_JOB_SPENT);
		ZKL_CHECK(!zkl_job_is_overdue(&job, now_us));
	}
}

/* The new tick in which a done run began stays spent, and those after it are open. */
static void
check_reschedule(ZklJob job, ZklSchedule schedule, int64_t now_us)
{
	ZklRun latest = job.runs[0];
	bool began_in_its_tick = zkl_schedule_tick(&job.schedule, latest.started_us) == latest.tick_us;
	bool was_overdue = zkl_job_is_overdue(&job, now_us);
	ZklJobArguments arguments = {schedule, zkl_schedule_tick(&schedule, latest.started_us), 3};

	zkl_job_reschedule(&job, &schedule, now_us);
	check_readable(&job);
	ZKL_CHECK(zkl_schedule_equal(&job.schedule, &schedule));
	ZKL_CHECK(was_overdue || !zkl_job_is_overdue(&job, now_us));
	if (!began_in_its_tick || latest.state != ZKL_RUN_DONE)
		return;
	ZKL_CHECK(zkl_job_judge(&job, &arguments, latest.started_us) == ZKL_JOB_SPENT);
	arguments.tick_us = zkl_schedule_next(&schedule, latest.started_us);
	ZKL_CHECK(zkl_job_judge(&job, &arguments, arguments.tick_us) == ZKL_JOB_OPEN);
}

void
fuzz_one(const char *data, int len)
{
	ZklJob job;

	if (!zkl_job_parse(data, len, &job))
		return;
	check_ticks(&job.schedule, job.due_us);
	for (int i = 0; i < 3; i++)
	{
		int64_t months[] = {1, 1 + len % ZKL_MONTHS_MAX, ZKL_MONTHS_MAX};
		int64_t periods_us[] = {1, len * ZKL_DAY / 100, ZKL_PERIOD_MAX};

		check_reschedule(job, (ZklSchedule){months[i], 0, job.failed_us}, job.succeeded_us);
		check_reschedule(job, (ZklSchedule){0, periods_us[i], job.failed_us}, job.succeeded_us);
	}
	check_run(job, job.due_us, NULL);
	check_run(job, job.due_us, fuzz_string(data, len));
	for (int i = job.run_count - 1; i >= 0; i--)
	{
		check_ticks(&job.schedule, job.runs[i].started_us);
		zkl_job_finish(&job, job.runs[i].id, NULL, job.due_us);
		check_readable(&job);
	}
}

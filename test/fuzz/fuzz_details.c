/*
 * fuzz_details.c
 *	  Reads the input as a job's details, and fills whatever parses with the longest runs.
 */
#include "core/jobs/details.h"
#include "fuzz.h"

#define RUN "R\6\1\3\1\5\6\7\2\1a\4oops"

const char *const fuzz_seeds[] = {"J\1\5\1\3app", "J\1\5\1\3app" RUN "X\1\1\1\1x" RUN,
								  "J\1\5\1\372\1" TEN("abcdefghijklmnopqrstuvwxy") TEN(RUN RUN) RUN,
								  NULL};

static void
check_same_run(const ZklPastRun *a, const ZklPastRun *b)
{
	ZKL_CHECK(a->run.id == b->run.id && a->run.state == b->run.state);
	ZKL_CHECK(a->run.attempt == b->run.attempt && a->run.tick_us == b->run.tick_us);
	ZKL_CHECK(a->run.started_us == b->run.started_us && a->run.finished_us == b->run.finished_us);
	ZKL_CHECK(strcmp(a->run.instance, b->run.instance) == 0 && strcmp(a->error, b->error) == 0);
}

static void
check_round_trip(const ZklJobDetails *details)
{
	char *data = fuzz_alloc(ZKL_JOB_DETAILS_SIZE);
	ZklJobDetails again;

	ZKL_CHECK(
		zkl_job_details_parse((ZklText){data, zkl_job_details_format(details, data)}, &again));
	ZKL_CHECK(strcmp(again.owner, details->owner) == 0 && again.missed_us == details->missed_us);
	ZKL_CHECK(again.run_count == details->run_count);
	for (int i = 0; i < again.run_count; i++)
		check_same_run(&again.runs[i], &details->runs[i]);
}

static void
add_longest_run(ZklJobDetails *details, uint64_t id)
{
	ZklJob job = {.failed_us = ZKL_TIME_MIN, .run_count = 1};

	job.runs[0] = (ZklRun){.state = ZKL_RUN_FAILED,
						   .tick_us = ZKL_TIME_MIN,
						   .attempt = ZKL_JOB_ATTEMPTS_MAX,
						   .started_us = ZKL_TIME_MIN,
						   .finished_us = ZKL_TIME_MIN,
						   .id = id};
	memset(job.runs[0].instance, 'i', sizeof(job.runs[0].instance) - 1);
	memset(job.error, 'e', sizeof(job.error) - 1);
	zkl_job_details_add_latest(details, &job);
}

void
fuzz_one(const char *data, int len)
{
	ZklJobDetails details;

	if (!zkl_job_details_parse((ZklText){data, len}, &details))
		return;
	check_round_trip(&details);
	if (details.run_count > 0)
		zkl_job_details_finish(&details, details.runs[0].run.id, fuzz_string(data, len), 1);
	check_round_trip(&details);
	for (int i = 0; i <= ZKL_JOB_HISTORY; i++)
		add_longest_run(&details, UINT64_MAX - i);
	ZKL_CHECK(details.run_count == ZKL_JOB_HISTORY);
	check_round_trip(&details);
}

/*
 * job_format.c
 *	  Writes and reads a job's record, which is a stored format:
 *
 *		zklock-job 1
 *		<months> <period> <origin> <due> <succeeded> <failed> <error>
 *		<state> <tick> <attempt> <started> <finished> <id> <home> <session> <instance>
 *
 * The last line repeats for each run. Times are decimal, ids hexadecimal.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/check.h"
#include "core/jobs/job_format.h"

#define HEADER "zklock-job 1\n"

static const char *const state_names[] = {"running", "committing", "done", "failed"};

int
zkl_job_format(const ZklJob *job, char *data)
{
	int len = snprintf(data, ZKL_JOB_DATA_SIZE,
					   HEADER "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64
							  " %s\n",
					   job->schedule.months, job->schedule.period_us, job->schedule.origin_us,
					   job->due_us, job->succeeded_us, job->failed_us, job->error);

	for (const ZklRun *run = job->runs; run < job->runs + job->run_count; run++)
	{
		len += snprintf(data + len, ZKL_JOB_DATA_SIZE - len,
						"%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRIx64 " %" PRIx64
						" %" PRIx64 " %s\n",
						state_names[run->state], run->tick_us, run->attempt, run->started_us,
						run->finished_us, run->id, run->home, run->session, run->instance);
		ZKL_CHECK(len < ZKL_JOB_DATA_SIZE);
	}
	return len;
}

static bool
read_number(char **at, int64_t min, int64_t max, int64_t *number)
{
	*number = strtoll(*at, at, 10);
	return *(*at)++ == ' ' && *number >= min && *number <= max;
}

static bool
read_time(char **at, int64_t *time_us)
{
	return read_number(at, ZKL_TIME_MIN, ZKL_TIME_MAX, time_us);
}

static bool
read_id(char **at, uint64_t *id)
{
	*id = strtoull(*at, at, 16);
	return *(*at)++ == ' ';
}

static bool
read_rest_of_line(char **at, char *text, int size)
{
	int len = 0;

	while (len < size - 1 && (unsigned char) **at >= ' ')
		text[len++] = *(*at)++;
	text[len] = '\0';
	return *(*at)++ == '\n';
}

static bool
read_word(char **at, const char *word)
{
	if (strncmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	return true;
}

static bool
read_state(char **at, ZklRunState *state)
{
	for (*state = ZKL_RUN_RUNNING; *state <= ZKL_RUN_FAILED; (*state)++)
		if (read_word(at, state_names[*state]))
			return true;
	return false;
}

static bool
read_run(char **at, ZklRun *run)
{
	return read_state(at, &run->state) && read_time(at, &run->tick_us) &&
		   read_number(at, 1, ZKL_JOB_ATTEMPTS_MAX, &run->attempt) &&
		   read_time(at, &run->started_us) && read_time(at, &run->finished_us) &&
		   read_id(at, &run->id) && read_id(at, &run->home) && read_id(at, &run->session) &&
		   read_rest_of_line(at, run->instance, sizeof(run->instance));
}

static bool
read_head(char **at, ZklJob *job)
{
	ZklSchedule *schedule = &job->schedule;

	return read_word(at, HEADER) && read_number(at, 0, INT64_MAX, &schedule->months) &&
		   read_number(at, 0, INT64_MAX, &schedule->period_us) &&
		   read_time(at, &schedule->origin_us) && zkl_schedule_is_valid(schedule) &&
		   read_time(at, &job->due_us) && read_time(at, &job->succeeded_us) &&
		   read_time(at, &job->failed_us) && read_rest_of_line(at, job->error, sizeof(job->error));
}

bool
zkl_job_parse(const char *data, int len, ZklJob *job)
{
	char text[ZKL_JOB_DATA_SIZE];
	char *at = text;

	if (len <= 0 || len >= ZKL_JOB_DATA_SIZE)
		return false;
	memcpy(text, data, len);
	text[len] = '\0';
	if (!read_head(&at, job))
		return false;
	for (job->run_count = 0; job->run_count < ZKL_JOB_RUNS && *at != '\0'; job->run_count++)
	{
		ZklRun *run = &job->runs[job->run_count];

		if (!read_run(&at, run) || (job->run_count > 0 && run->state != ZKL_RUN_COMMITTING))
			return false;
	}

	/* Writing it again rejects odd spellings of numbers, and anything left over. */
	return job->run_count > 0 && zkl_job_format(job, text) == len && memcmp(text, data, len) == 0;
}

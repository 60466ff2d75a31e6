/*
 * details.c
 *	  Keeps a job's history, and writes and reads its details, which are a stored format.
 */
#include <stdio.h>

#include "core/check.h"
#include "core/format/frame.h"
#include "core/jobs/details.h"

#define JOB_TAG 'J'
#define RUN_TAG 'R'

static ZklPastRun *
find(ZklJobDetails *details, uint64_t id)
{
	for (ZklPastRun *past = details->runs; past < details->runs + details->run_count; past++)
		if (past->run.id == id)
			return past;
	return NULL;
}

void
zkl_job_details_add_latest(ZklJobDetails *details, const ZklJob *job)
{
	const ZklRun *latest = &job->runs[0];
	ZklPastRun *past = find(details, latest->id);
	const char *error = "";

	/* A run that is here already keeps its tick, which a change of schedule moves in the record. */
	if (past == NULL)
	{
		past = details->runs;
		details->run_count += details->run_count < ZKL_JOB_HISTORY;
		memmove(past + 1, past, (details->run_count - 1) * sizeof(ZklPastRun));
		past->run = *latest;
	}
	past->run.state = latest->state == ZKL_RUN_RUNNING ? ZKL_RUN_FAILED : latest->state;
	past->run.finished_us = latest->finished_us;
	if (latest->state == ZKL_RUN_RUNNING)
		error = ZKL_JOB_VANISHED;
	else if (latest->state == ZKL_RUN_FAILED && job->failed_us == latest->finished_us)
		error = job->error;
	snprintf(past->error, sizeof(past->error), "%s", error);
}

void
zkl_job_details_begin(ZklJobDetails *details, const ZklJob *job, int64_t tick_us)
{
	if (job->run_count == 0)
		return;
	zkl_job_details_add_latest(details, job);
	if (job->due_us < tick_us)
		details->missed_us =
			zkl_later(zkl_schedule_tick(&job->schedule, tick_us - 1), ZKL_TIME_MIN);
}

void
zkl_job_details_finish(ZklJobDetails *details, uint64_t id, const char *error, int64_t now_us)
{
	ZklPastRun *past = find(details, id);

	if (past == NULL)
		return;
	past->run.state = error == NULL ? ZKL_RUN_DONE : ZKL_RUN_FAILED;
	past->run.finished_us = now_us;
	snprintf(past->error, sizeof(past->error), "%s", error != NULL ? error : "");
}

int
zkl_job_details_format(const ZklJobDetails *details, char *data)
{
	int len = zkl_frame_write(&(ZklFrame){.tag = JOB_TAG,
										  .numbers = {details->missed_us},
										  .texts = {zkl_text(details->owner)}},
							  data);

	for (const ZklPastRun *past = details->runs; past < details->runs + details->run_count; past++)
	{
		const ZklRun *run = &past->run;
		ZklFrame frame = {.tag = RUN_TAG,
						  .numbers = {run->id, run->state, run->attempt, run->tick_us,
									  run->started_us, run->finished_us},
						  .texts = {zkl_text(run->instance), zkl_text(past->error)}};

		len += zkl_frame_write(&frame, data + len);
	}
	ZKL_CHECK(len < ZKL_JOB_DETAILS_SIZE);
	return len;
}

static bool
read_time(uint64_t number, int64_t *time_us)
{
	*time_us = (int64_t) number;
	return *time_us >= ZKL_TIME_MIN && *time_us <= ZKL_TIME_MAX;
}

static bool
read_string(ZklText text, char *string, int size)
{
	return snprintf(string, size, "%.*s", text.len, text.len > 0 ? text.bytes : "") == text.len &&
		   text.len < size;
}

static bool
read_run(const ZklFrame *frame, ZklPastRun *past)
{
	const uint64_t *numbers = frame->numbers;
	ZklRun *run = &past->run;

	if (numbers[1] > ZKL_RUN_FAILED || numbers[2] > ZKL_JOB_ATTEMPTS_MAX)
		return false;
	*run = (ZklRun){
		.id = numbers[0], .state = (ZklRunState) numbers[1], .attempt = (int64_t) numbers[2]};
	return read_time(numbers[3], &run->tick_us) && read_time(numbers[4], &run->started_us) &&
		   read_time(numbers[5], &run->finished_us) &&
		   read_string(frame->texts[0], run->instance, sizeof(run->instance)) &&
		   read_string(frame->texts[1], past->error, sizeof(past->error));
}

bool
zkl_job_details_parse(ZklText data, ZklJobDetails *details)
{
	ZklFrame frame;

	if (!zkl_frame_read(&data, &frame) || frame.tag != JOB_TAG ||
		!read_time(frame.numbers[0], &details->missed_us) ||
		!read_string(frame.texts[0], details->owner, sizeof(details->owner)))
		return false;
	for (details->run_count = 0; zkl_frame_read(&data, &frame);)
		if (frame.tag == RUN_TAG && details->run_count < ZKL_JOB_HISTORY &&
			!read_run(&frame, &details->runs[details->run_count++]))
			return false;
	return data.len == 0;
}

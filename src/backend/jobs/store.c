/*
 * store.c
 *	  Reads jobs' records, and changes them by compare-and-set.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backend/jobs/store.h"
#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/zookeeper/call.h"
#include "core/jobs/job_format.h"
#include "shared/state.h"

#define QUIET_US (2 * ZKL_SECOND)

int64
zkl_store_now_us(void)
{
	return GetCurrentTimestamp() + ZKL_EPOCH_SHIFT;
}

static Size
job_size(const ZklJob *job)
{
	return offsetof(ZklJob, runs) + job->run_count * sizeof(ZklRun);
}

void
zkl_store_pack(ZklOwnRun *run, const ZklRecord *record)
{
	ZklJob *job = MemoryContextAlloc(TopMemoryContext, job_size(&record->job));

	memcpy(job, &record->job, job_size(&record->job));
	if (run->job != NULL)
		pfree(run->job);
	run->job = job;
	run->version = record->version;
}

void
zkl_store_unpack(const ZklOwnRun *run, ZklRecord *record)
{
	*record = (ZklRecord){.version = run->version};
	zkl_key_copy(&record->key, run->key);
	memcpy(&record->job, run->job, job_size(run->job));
}

const char *
zkl_store_path(const ZklKey *key, const char *directory, char *path)
{
	int len = snprintf(path, ZKL_PATH_SIZE, "%.*s/%s/%s/", key->root_len, key->bytes, ZKL_RECORDS,
					   directory);

	zkl_name_encode(zkl_key_name(key), key->name_len, path + len);
	return path;
}

ZklReply
zkl_store_check(ZklReply reply, const char *path)
{
	if (!reply.lost && zkl_store_is_rejection(reply.status))
		zkl_error_rejected(reply.status, path);
	return reply;
}

ZklReply
zkl_store_call(ZklVerb verb, const char *path)
{
	ZklOp op = {.verb = verb, .path = path, .version = ZKL_ANY_VERSION};

	return zkl_store_check(
		zkl_call_repeat(verb == ZKL_VERB_LIST ? ZKL_CALL_BULK_READ : ZKL_CALL_OP, &op), path);
}

bool
zkl_store_take_reply(ZklRecord *record, const ZklReply *reply)
{
	ZklJob job = {0};

	if (reply->status != ZKL_NO_NODE &&
		(reply->status != ZKL_OK || !zkl_job_parse(reply->data, reply->data_len, &job)))
		return false;
	record->version = reply->status == ZKL_OK ? reply->version : ZKL_NOT_STORED;
	record->job = job;
	return true;
}

bool
zkl_store_try_read(ZklRecord *record)
{
	char path[ZKL_PATH_SIZE];
	ZklOp read = {.verb = ZKL_VERB_GET, .path = zkl_store_path(&record->key, ZKL_JOBS, path)};
	ZklReply reply = zkl_call_repeat(ZKL_CALL_OP, &read);
	bool is_readable = zkl_store_take_reply(record, &reply);

	pfree(unconstify(char *, reply.data));
	return is_readable;
}

void
zkl_store_report_unreadable(const ZklKey *key)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the record of zklock job \"%s\" is unreadable", zkl_name_for_message(key)),
			errdetail("It is damaged, or a later release of zklock wrote it."),
			errhint("Upgrade zklock here, or drop the record with zk_job_forget()."));
}

void
zkl_store_read(ZklRecord *record)
{
	if (!zkl_store_try_read(record))
		zkl_store_report_unreadable(&record->key);
}

static ZklOp
set_record_op(const ZklRecord *record, const ZklJob *job, char *path, char *data)
{
	return (ZklOp){.verb = ZKL_VERB_SET,
				   .path = zkl_store_path(&record->key, ZKL_JOBS, path),
				   .data = data,
				   .data_len = zkl_job_format(job, data),
				   .version = record->version};
}

/*
 * As zkl_store_replace. With ZKL_NEVER, it waits like zkl_call_make and raises errors. With a
 * deadline, it returns false in place of any error.
 */
static bool
compare_and_set(ZklRecord *record, const ZklJob *job, int64 until_us)
{
	char path[ZKL_PATH_SIZE];
	char data[ZKL_JOB_DATA_SIZE];
	ZklOp op = set_record_op(record, job, path, data);
	bool is_quiet = until_us != ZKL_NEVER;
	ZklReply reply = is_quiet
						 ? zkl_call_make_quietly(&op, until_us)
						 : zkl_store_check(zkl_call_make(ZKL_CALL_OP, &op, zkl_now_us()), path);

	if (!reply.lost && reply.status == ZKL_OK)
	{
		record->version = reply.version;
		record->job = *job;
		return true;
	}
	if (is_quiet)
	{
		if (!reply.lost && reply.status != ZKL_BAD_VERSION && reply.status != ZKL_NO_NODE)
			return false;
		reply = zkl_call_make_quietly(&(ZklOp){.verb = ZKL_VERB_GET, .path = path}, until_us);
		return reply.lost || zkl_store_take_reply(record, &reply);
	}
	zkl_store_read(record);
	return true;
}

void
zkl_store_replace(ZklRecord *record, const ZklJob *job)
{
	compare_and_set(record, job, ZKL_NEVER);
}

/* Records the run's end by compare-and-set. Returns false if it had to give up. */
static bool
try_finish(ZklRecord *record, uint64 run, const char *error, int64 until_us)
{
	for (;;)
	{
		ZklJob job = record->job;

		if (!zkl_job_finish(&job, run, error, zkl_store_now_us()))
			return true;
		if (!compare_and_set(record, &job, until_us))
			return false;
	}
}

/* A backend that exits takes no more interrupts, so all its writes share one deadline. */
static int64
quiet_deadline(int64 began_us)
{
	return (proc_exit_inprogress ? began_us : zkl_now_us()) + QUIET_US;
}

/* Sends each run's record with this change, on the version that was last seen. */
static ZklPipeline
send_all(const ZklOwnRun *runs, int count, ZklRunChange change, const void *argument,
		 int64 began_us)
{
	ZklPipeline pipeline = zkl_pipeline_begin();

	for (const ZklOwnRun *run = runs; run < runs + count && !pipeline.is_broken; run++)
	{
		char path[ZKL_PATH_SIZE];
		char data[ZKL_JOB_DATA_SIZE];
		ZklRecord record;
		ZklOp op;

		zkl_store_unpack(run, &record);
		change(&record.job, run->id, argument);
		op = set_record_op(&record, &record.job, path, data);
		zkl_pipeline_send(&pipeline, &op, quiet_deadline(began_us));
	}
	return pipeline;
}

void
zkl_store_try_change_all(ZklOwnRun *runs, int count, ZklRunChange change, const void *argument)
{
	ZklPipeline pipeline = send_all(runs, count, change, argument, zkl_now_us());

	if (!zkl_pipeline_await(&pipeline, zkl_now_us() + QUIET_US))
		return;
	for (ZklOwnRun *run = runs; run < runs + count; run++)
	{
		ZklRecord record;

		zkl_store_unpack(run, &record);
		change(&record.job, run->id, argument);
		record.version++;
		zkl_store_pack(run, &record);
	}
}

static void
finish_run(ZklJob *job, uint64 id, const void *error)
{
	zkl_job_finish(job, id, error, zkl_store_now_us());
}

void
zkl_store_finish_quietly(ZklOwnRun *runs, int count, const char *error, bool awaits_replies)
{
	int64 began_us = zkl_now_us();
	bool are_recorded = false;

	if (count > 1 || !awaits_replies)
	{
		ZklPipeline pipeline = send_all(runs, count, finish_run, error, began_us);

		if (pipeline.is_broken)
			return;
		are_recorded = !awaits_replies || zkl_pipeline_await(&pipeline, quiet_deadline(began_us));
	}

	/* Unless the pipeline has recorded them all, each run is finished by compare-and-set. */
	for (ZklOwnRun *run = runs; run < runs + count; run++)
	{
		ZklRecord record;

		zkl_store_unpack(run, &record);
		run->is_end_recorded =
			are_recorded || try_finish(&record, run->id, error, quiet_deadline(began_us));
		if (!run->is_end_recorded)
			break;
	}
}

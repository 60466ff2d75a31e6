/*
 * whole_job.c
 *	  Reads a job's two znodes in one round trip, and writes them in one multi.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "backend/jobs/whole_job.h"
#include "backend/zookeeper/call.h"
#include "backend/zookeeper/root.h"
#include "core/jobs/job_format.h"
#include "shared/state.h"

#define JOBS_MAX 10000
#define JOBS_PER_READ 128

StaticAssertDecl(ZKL_JOB_DATA_SIZE + ZKL_JOB_DETAILS_SIZE + 2 * sizeof(ZklReadHeader) <=
					 ZKL_CALL_DATA_SIZE,
				 "a job must fit into a call");

static char *
directory_path(ZklText root, const char *directory)
{
	return psprintf("%.*s/%s/%s", root.len, root.bytes, ZKL_RECORDS, directory);
}

static ZklText
root_of(const ZklKey *key)
{
	return (ZklText){key->bytes, key->root_len};
}

static void
append_path(StringInfo other_paths, const ZklKey *key, const char *directory)
{
	char path[ZKL_PATH_SIZE];
	const char *relative =
		zkl_store_path(key, directory, path) + key->root_len + strlen("/" ZKL_RECORDS "/");

	appendBinaryStringInfo(other_paths, relative, (int) strlen(relative) + 1);
}

/* Reads as many of the *count jobs as one call has room for, and sets *count to that number. */
static ZklReply
read_some(ZklCallKind kind, const ZklKey *keys, int *count)
{
	char path[ZKL_PATH_SIZE];
	StringInfoData other_paths;
	ZklReply reply;
	int taken = 1;

	initStringInfo(&other_paths);
	append_path(&other_paths, keys, ZKL_JOB_DETAILS);
	for (; taken < *count &&
		   other_paths.len + 2 * (3 * keys[taken].name_len + sizeof(ZKL_JOB_DETAILS "/")) <=
			   ZKL_CALL_DATA_SIZE;
		 taken++)
	{
		append_path(&other_paths, &keys[taken], ZKL_JOBS);
		append_path(&other_paths, &keys[taken], ZKL_JOB_DETAILS);
	}
	*count = taken;
	reply = zkl_call_repeat(kind, &(ZklOp){.verb = ZKL_VERB_GET,
										   .path = zkl_store_path(keys, ZKL_JOBS, path),
										   .data = other_paths.data,
										   .data_len = other_paths.len});
	pfree(other_paths.data);
	return reply;
}

/* Details without a record are what release 1.0 leaves when it forgets a job. They do not count. */
static bool
take_job(ZklWholeJob *whole, ZklText *replies)
{
	ZklReply record = zkl_call_take_read(replies);
	ZklReply details = zkl_call_take_read(replies);

	whole->details_version = details.status == ZKL_OK ? details.version : ZKL_NOT_STORED;
	memset(&whole->details, 0, offsetof(ZklJobDetails, runs));
	if (!zkl_store_take_reply(&whole->record, &record) || zkl_store_is_rejection(details.status))
		return false;
	return record.status == ZKL_NO_NODE || details.status == ZKL_NO_NODE ||
		   zkl_job_details_parse((ZklText){details.data, details.data_len}, &whole->details);
}

static bool
read_one(ZklWholeJob *whole, ZklReply *reply)
{
	int count = 1;
	bool is_readable;

	*reply = read_some(ZKL_CALL_FEW_READS, &whole->record.key, &count);
	is_readable = take_job(whole, &(ZklText){reply->data, reply->data_len});
	pfree(unconstify(char *, reply->data));
	return is_readable;
}

bool
zkl_whole_job_try_read(ZklWholeJob *whole)
{
	char path[ZKL_PATH_SIZE];
	ZklReply reply;

	if (read_one(whole, &reply))
		return true;
	zkl_store_check(reply, zkl_store_path(&whole->record.key, ZKL_JOBS, path));
	return false;
}

void
zkl_whole_job_read(ZklWholeJob *whole)
{
	if (!zkl_whole_job_try_read(whole))
		zkl_store_report_unreadable(&whole->record.key);
}

/* ZooKeeper orders a check op like a write, even if it finds no node. */
void
zkl_whole_job_make_reads_current(const char *root)
{
	zkl_store_call(ZKL_VERB_CHECK, directory_path(zkl_text(root), ZKL_JOBS));
}

/* Records are persistent and any role may add them, so unchecked they could fill ZooKeeper. */
static void
require_room(const ZklKey *key)
{
	if (zkl_store_call(ZKL_VERB_EXISTS, directory_path(root_of(key), ZKL_JOBS)).child_count >=
		JOBS_MAX)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("there are too many zklock jobs"),
				errdetail("One root may have %d.", JOBS_MAX),
				errhint("Keep a job's name the same from tick to tick, and drop the records of "
						"retired jobs with zk_job_forget()."));
}

static ZklOp
create_or_set_op(const char *path, int version, const char *data, int len)
{
	return (ZklOp){.verb = version == ZKL_NOT_STORED ? ZKL_VERB_CREATE : ZKL_VERB_SET,
				   .path = path,
				   .data = data,
				   .data_len = len,
				   .version = version};
}

static ZklReply
write_both(ZklWholeJob *whole)
{
	ZklRecord *record = &whole->record;
	char paths[2][ZKL_PATH_SIZE];
	char job[ZKL_JOB_DATA_SIZE];
	char details[ZKL_JOB_DETAILS_SIZE];
	ZklOp ops[] = {create_or_set_op(zkl_store_path(&record->key, ZKL_JOBS, paths[0]),
									record->version, job, zkl_job_format(&record->job, job)),
				   create_or_set_op(zkl_store_path(&record->key, ZKL_JOB_DETAILS, paths[1]),
									whole->details_version, details,
									zkl_job_details_format(&whole->details, details))};
	ZklReply reply = zkl_call_make(ZKL_CALL_TWO_WRITES, ops, zkl_now_us());

	if (reply.lost)
		return reply;
	if (reply.status == ZKL_OK)
	{
		record->version++;
		whole->details_version++;
	}
	else if (reply.status == ZKL_NO_NODE)
	{
		const char *directory = directory_path(root_of(&record->key),
											   reply.failed_op == 0 ? ZKL_JOBS : ZKL_JOB_DETAILS);

		if (zkl_store_call(ZKL_VERB_CREATE, directory).status == ZKL_NO_NODE)
			zkl_root_restore();
	}
	return reply;
}

bool
zkl_whole_job_write(ZklWholeJob *whole)
{
	char path[ZKL_PATH_SIZE];
	ZklReply reply;

	if (whole->record.version == ZKL_NOT_STORED)
		require_room(&whole->record.key);
	reply = write_both(whole);
	if (!reply.lost && reply.status == ZKL_OK)
		return true;
	zkl_store_check(reply, zkl_store_path(&whole->record.key, ZKL_JOBS, path));
	zkl_whole_job_read(whole);
	return false;
}

bool
zkl_whole_job_finish(ZklRecord *record, uint64 run, const char *error)
{
	ZklWholeJob whole;
	ZklReply reply;

	zkl_key_copy(&whole.record.key, &record->key);
	while (read_one(&whole, &reply))
	{
		int64 now_us = zkl_store_now_us();

		*record = whole.record;
		if (!zkl_job_finish(&whole.record.job, run, error, now_us))
			return true;
		zkl_job_details_finish(&whole.details, run, error, now_us);
		reply = write_both(&whole);
		if (!reply.lost && zkl_store_is_rejection(reply.status))
			break;
	}
	return false;
}

/* The details go first. Without their record, nothing would count or show them. */
bool
zkl_whole_job_delete(const ZklKey *key)
{
	char path[ZKL_PATH_SIZE];

	zkl_store_call(ZKL_VERB_DELETE, zkl_store_path(key, ZKL_JOB_DETAILS, path));

	/* A delete that is repeated could not tell whether there was a record. */
	if (zkl_store_call(ZKL_VERB_EXISTS, zkl_store_path(key, ZKL_JOBS, path)).status == ZKL_NO_NODE)
		return false;
	zkl_store_call(ZKL_VERB_DELETE, path);
	return true;
}

static void
visit_each(const ZklKey *keys, int count, ZklJobVisitor visit, void *argument)
{
	ZklWholeJob whole;

	for (int taken; count > 0; keys += taken, count -= taken)
	{
		ZklReply reply;
		ZklText replies;

		taken = count;
		reply = read_some(ZKL_CALL_BULK_READ, keys, &taken);
		replies = (ZklText){reply.data, reply.data_len};
		for (int i = 0; i < taken; i++)
		{
			zkl_key_copy(&whole.record.key, &keys[i]);
			visit(&whole, take_job(&whole, &replies), argument);
		}
		pfree(unconstify(char *, reply.data));
	}
}

void
zkl_whole_job_visit_all(const char *root, ZklJobVisitor visit, void *argument)
{
	ZklReply listing = zkl_store_call(ZKL_VERB_LIST, directory_path(zkl_text(root), ZKL_JOBS));
	int name_count;
	char **names = zkl_call_take_names(&(ZklText){listing.data, listing.data_len}, &name_count);
	ZklKey *keys = palloc(JOBS_PER_READ * sizeof(ZklKey));

	for (int next = 0; next < name_count;)
	{
		int count = 0;

		while (next < name_count && count < JOBS_PER_READ)
		{
			char *directory = psprintf("%s/%s", root, names[next++]);

			count += zkl_key_from_directory(&keys[count], directory, (int) strlen(directory));
			pfree(directory);
		}
		visit_each(keys, count, visit, argument);
	}
}

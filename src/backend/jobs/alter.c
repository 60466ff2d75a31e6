/*
 * alter.c
 *	  The SQL functions that change a job and forget one. Both wait for any run.
 */
#include "postgres.h"

#include "utils/acl.h"

#include "backend/jobs/claim.h"
#include "backend/jobs/whole_job.h"
#include "backend/lock/arguments.h"
#include "backend/process/slot.h"

enum
{
	ARG_NAME,
	ARG_EVERY,
	ARG_ORIGIN,
	ARG_OWNER
};

static void
change(ZklWholeJob *whole, FunctionCallInfo fcinfo)
{
	ZklJob *job = &whole->record.job;
	ZklSchedule schedule;

	if (job->run_count == 0)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("zklock job \"%s\" does not exist", zkl_name_for_message(&whole->record.key)),
			errhint("See zk_jobs. A job exists from its first run on."));
	schedule =
		zkl_job_schedule_from(PG_ARGISNULL(ARG_EVERY) ? zkl_job_schedule_every(&job->schedule)
													  : PG_GETARG_INTERVAL_P(ARG_EVERY),
							  PG_ARGISNULL(ARG_ORIGIN) ? job->schedule.origin_us - ZKL_EPOCH_SHIFT
													   : PG_GETARG_TIMESTAMPTZ(ARG_ORIGIN));
	if (!PG_ARGISNULL(ARG_OWNER))
		zkl_job_owner_from(get_role_oid(NameStr(*PG_GETARG_NAME(ARG_OWNER)), false),
						   whole->details.owner);
	if (zkl_schedule_equal(&job->schedule, &schedule))
		return;
	zkl_job_details_add_latest(&whole->details, job);
	zkl_job_reschedule(job, &schedule, zkl_store_now_us());
}

PG_FUNCTION_INFO_V1(zk_job_alter);
Datum
zk_job_alter(PG_FUNCTION_ARGS)
{
	ZklWholeJob whole;
	ZklKey *key = &whole.record.key;

	zkl_slot_attach();
	if (PG_ARGISNULL(ARG_NAME))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("zklock name is null"),
				errhint("Give the job's name."));
	zkl_key_from_text(key, PG_GETARG_TEXT_PP(ARG_NAME));
	zkl_job_lock(key, ZKL_NEVER);
	zkl_whole_job_read(&whole);
	do
		change(&whole, fcinfo);
	while (!zkl_whole_job_write(&whole));
	zkl_job_unlock(key);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(zk_job_forget);
Datum
zk_job_forget(PG_FUNCTION_ARGS)
{
	ZklKey key;
	bool existed;

	zkl_slot_attach();
	zkl_key_from_text(&key, PG_GETARG_TEXT_PP(ARG_NAME));
	zkl_job_lock(&key, ZKL_NEVER);
	existed = zkl_whole_job_delete(&key);
	zkl_job_unlock(&key);
	PG_RETURN_BOOL(existed);
}

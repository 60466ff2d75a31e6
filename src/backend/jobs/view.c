/*
 * view.c
 *	  Lists the jobs for zk_jobs, settling on the way what this database can.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "backend/jobs/markers.h"
#include "backend/lock/arguments.h"
#include "backend/lock/holds.h"
#include "backend/process/slot.h"
#include "backend/views/lock_listing.h"
#include "backend/views/rows.h"
#include "backend/zookeeper/root.h"

static void
put_time(ZklRows *rows, bool is_known, int64 time_us)
{
	zkl_rows_put(rows, is_known, TimestampTzGetDatum(time_us - ZKL_EPOCH_SHIFT));
}

static void
put_string(ZklRows *rows, bool is_known, const char *utf8)
{
	zkl_rows_put_text(rows, is_known, (ZklText){.bytes = utf8, .len = (int) strlen(utf8)});
}

static Datum
every_as_interval(const ZklSchedule *schedule)
{
	Interval *every = palloc(sizeof(Interval));

	*every = (Interval){.month = (int32) schedule->months,
						.day = (int32) (schedule->period_us / ZKL_DAY),
						.time = schedule->period_us % ZKL_DAY};
	return IntervalPGetDatum(every);
}

static const char *
state_name(const ZklRun *run, bool has_runner)
{
	if (run->state == ZKL_RUN_DONE)
		return "done";
	if (has_runner)
		return "running";
	return run->state == ZKL_RUN_COMMITTING ? "in doubt" : "failed";
}

static void
put_run(ZklRows *rows, const ZklRecord *record, const ZklRun *run, bool has_runner)
{
	const ZklJob *job = &record->job;
	bool has_vanished = run->state == ZKL_RUN_RUNNING && !has_runner;

	zkl_rows_put_text(rows, true,
					  (ZklText){.bytes = zkl_key_name(&record->key), .len = record->key.name_len});
	zkl_rows_put(rows, true, every_as_interval(&job->schedule));
	put_time(rows, true, job->schedule.origin_us);
	put_time(rows, true, run->tick_us);
	put_string(rows, true, state_name(run, has_runner));
	put_string(rows, true, run->instance);
	zkl_rows_put(rows, true, Int32GetDatum((int32) run->attempt));
	put_time(rows, true, run->started_us);
	put_time(rows, run->finished_us != 0, run->finished_us);
	put_time(rows, job->succeeded_us != 0, job->succeeded_us);
	put_time(rows, job->failed_us != 0, job->failed_us);

	/* An error's text can quote anybody's data. */
	put_string(rows, has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS),
			   has_vanished ? ZKL_JOB_VANISHED : job->error);
	zkl_rows_put(rows, true, BoolGetDatum(zkl_job_is_overdue(job, zkl_store_now_us())));
	zkl_rows_next(rows);
}

/*
 * A ticket of the run's session may serve another backend, and only the run's instance knows, so
 * that instance is asked. If it does not answer, the run may hold the lock, and the session is
 * noted so that the next job need not ask it again.
 */
static bool
may_hold_lock(const ZklKey *key, const ZklRun *run, uint64 *silent_session)
{
	ZklClusterSnapshot cluster;
	bool has_answered = false;

	if (!zkl_store_has_ticket(key, run->session))
		return false;
	if (run->session == *silent_session)
		return true;
	cluster = zkl_ask_peers(&(ZklQuestion){.topic = ZKL_ASK_LOCK,
										   .session = run->session,
										   .root = {key->bytes, key->root_len},
										   .name = {zkl_key_name(key), key->name_len}});
	for (const ZklEntry *entry = cluster.entries; entry < cluster.entries + cluster.entry_count;
		 entry++)
		if (entry->granted && zkl_job_runs_under(run, entry->id) &&
			entry->counts[ZKL_SCOPE_TRANSACTION] > 0)
			return true;
	for (int i = 0; i < cluster.instance_count; i++)
		has_answered |=
			cluster.instances[i].session == run->session && cluster.instances[i].answered;
	if (!has_answered)
		*silent_session = run->session;
	return !has_answered;
}

/*
 * Returns whether the latest run still has a runner. A run may end normally during the search, so
 * the runner counts as gone only if the run is unchanged after its hold was found missing.
 */
static bool
look_for_runner(Oid markers, ZklRecord *record, uint64 *silent_session)
{
	for (;;)
	{
		ZklRun latest;

		zkl_markers_settle(markers, record);
		latest = record->job.runs[0];
		if (zkl_job_find_unfinished(&record->job, latest.id) == NULL)
			return false;
		if (may_hold_lock(&record->key, &latest, silent_session))
			return true;
		zkl_store_read(record);
		if (record->job.runs[0].id == latest.id && record->job.runs[0].state == latest.state)
			return false;
	}
}

static void
put_job(ZklRows *rows, Oid markers, const ZklKey *key, uint64 *silent_session)
{
	ZklRecord record;
	bool has_runner;

	zkl_key_copy(&record.key, key);
	if (!zkl_store_try_read(&record))
	{
		ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("leaving out zklock job \"%s\", whose record is unreadable",
					   zkl_name_for_message(key)),
				errhint("Upgrade zklock here, or drop the record with zk_job_forget()."));
		return;
	}
	has_runner = look_for_runner(markers, &record, silent_session);
	for (int i = 0; i < record.job.run_count; i++)
		put_run(rows, &record, &record.job.runs[i], has_runner && i == 0);
}

PG_FUNCTION_INFO_V1(zk_jobs);
Datum
zk_jobs(PG_FUNCTION_ARGS)
{
	Oid markers = zkl_markers_table(fcinfo->flinfo->fn_oid);
	uint64 silent_session = 0;
	ZklRows rows;
	ListCell *cell;
	List *keys;

	zkl_slot_attach();
	zkl_root_require();
	keys = zkl_store_list();
	zkl_rows_begin(&rows, fcinfo);
	foreach(cell, keys)
		put_job(&rows, markers, lfirst(cell), &silent_session);
	zkl_rows_end(&rows);
	return (Datum) 0;
}

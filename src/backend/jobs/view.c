/*
 * view.c
 *	  Lists the jobs for zk_jobs and zk_job_history, settling on the way what this database can.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "backend/jobs/caller.h"
#include "backend/jobs/markers.h"
#include "backend/jobs/whole_job.h"
#include "backend/lock/arguments.h"
#include "backend/lock/holds.h"
#include "backend/process/slot.h"
#include "backend/views/lock_listing.h"
#include "backend/views/rows.h"
#include "backend/zookeeper/call.h"
#include "backend/zookeeper/root.h"
#include "shared/settings.h"

typedef struct View
{
	ZklRows rows;
	Oid markers;
	bool shows_errors; /* an error's text can quote anybody's data */
	uint64 silent_session;
	void (*put_job)(struct View *view, ZklWholeJob *whole, bool has_runner);
} View;

static void
put_time(ZklRows *rows, bool is_known, int64 time_us)
{
	zkl_rows_put(rows, is_known, TimestampTzGetDatum(time_us - ZKL_EPOCH_SHIFT));
}

static void
put_string(ZklRows *rows, bool is_known, const char *utf8)
{
	zkl_rows_put_text(rows, is_known, zkl_text(utf8));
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
put_name(ZklRows *rows, const ZklKey *key)
{
	zkl_rows_put_text(rows, true, (ZklText){.bytes = zkl_key_name(key), .len = key->name_len});
}

static void
put_run(View *view, const ZklWholeJob *whole, const ZklRun *run, bool has_runner)
{
	const ZklJob *job = &whole->record.job;
	bool has_vanished = run->state == ZKL_RUN_RUNNING && !has_runner;
	ZklRows *rows = &view->rows;

	put_name(rows, &whole->record.key);
	zkl_rows_put(rows, true, IntervalPGetDatum(zkl_job_schedule_every(&job->schedule)));
	put_time(rows, true, job->schedule.origin_us);
	put_time(rows, true, run->tick_us);
	put_string(rows, true, state_name(run, has_runner));
	put_string(rows, true, run->instance);
	zkl_rows_put(rows, true, Int32GetDatum((int32) run->attempt));
	put_time(rows, true, run->started_us);
	put_time(rows, run->finished_us != 0, run->finished_us);
	put_time(rows, job->succeeded_us != 0, job->succeeded_us);
	put_time(rows, job->failed_us != 0, job->failed_us);
	put_string(rows, view->shows_errors, has_vanished ? ZKL_JOB_VANISHED : job->error);
	zkl_rows_put(rows, true, BoolGetDatum(zkl_job_is_overdue(job, zkl_store_now_us())));
	put_time(rows, whole->details.missed_us != 0, whole->details.missed_us);
	put_string(rows, true, whole->details.owner);
	zkl_rows_next(rows);
}

static void
put_record(View *view, ZklWholeJob *whole, bool has_runner)
{
	for (int i = 0; i < whole->record.job.run_count; i++)
		put_run(view, whole, &whole->record.job.runs[i], has_runner && i == 0);
}

static void
put_history(View *view, ZklWholeJob *whole, bool has_runner)
{
	const ZklJob *job = &whole->record.job;
	ZklJobDetails *details = &whole->details;
	ZklRows *rows = &view->rows;

	zkl_job_details_add_latest(details, job);
	for (const ZklPastRun *past = details->runs; past < details->runs + details->run_count; past++)
	{
		const ZklRun *run = &past->run;
		bool is_running = has_runner && run->id == job->runs[0].id;

		put_name(rows, &whole->record.key);
		put_time(rows, true, run->tick_us);
		zkl_rows_put(rows, true, Int32GetDatum((int32) run->attempt));
		put_string(rows, true, state_name(run, is_running));
		put_string(rows, true, run->instance);
		put_time(rows, true, run->started_us);
		put_time(rows, run->finished_us != 0, run->finished_us);
		put_string(rows, view->shows_errors && !is_running, past->error);
		zkl_rows_next(rows);
	}
}

static bool
has_ticket(const ZklKey *key, uint64 session)
{
	char directory[ZKL_DIRECTORY_SIZE];
	ZklReply listing;
	char **names;
	ZklNode node;
	int count;

	zkl_key_to_directory(key, directory);
	listing = zkl_store_call(ZKL_VERB_LIST, directory);
	names = zkl_call_take_names(&(ZklText){listing.data, listing.data_len}, &count);
	for (int i = 0; i < count; i++)
		if (zkl_node_parse(names[i], &node) && !node.foreign && node.session == session)
			return true;
	return false;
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

	if (!has_ticket(key, run->session))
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
look_for_runner(View *view, ZklWholeJob *whole)
{
	ZklRecord *record = &whole->record;

	for (;;)
	{
		int version = record->version;
		ZklRun latest;

		zkl_markers_settle(view->markers, record);
		if (record->version != version)
			zkl_whole_job_read(whole);
		latest = record->job.runs[0];
		if (zkl_job_find_unfinished(&record->job, latest.id) == NULL)
			return false;
		if (may_hold_lock(&record->key, &latest, &view->silent_session))
			return true;
		zkl_whole_job_read(whole);
		if (record->job.runs[0].id == latest.id && record->job.runs[0].state == latest.state)
			return false;
	}
}

static void
visit(ZklWholeJob *whole, bool is_readable, void *argument)
{
	View *view = argument;
	MemoryContext caller = MemoryContextSwitchTo(view->rows.scratch);
	bool has_runner = is_readable && look_for_runner(view, whole);

	if (!is_readable)
		ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("leaving out zklock job \"%s\", whose record is unreadable",
					   zkl_name_for_message(&whole->record.key)),
				errhint("Upgrade zklock here, or drop the record with zk_job_forget()."));
	else if (whole->record.job.run_count > 0)
		view->put_job(view, whole, has_runner);
	MemoryContextSwitchTo(caller);
}

static Datum
fill(FunctionCallInfo fcinfo, View view)
{
	view.markers = zkl_markers_table(fcinfo->flinfo->fn_oid);
	view.shows_errors = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	zkl_slot_attach();
	zkl_root_require();
	zkl_whole_job_make_reads_current(zkl_settings.root);
	zkl_rows_begin(&view.rows, fcinfo);
	MemoryContextSwitchTo(view.rows.caller);
	zkl_whole_job_visit_all(zkl_settings.root, visit, &view);
	zkl_rows_end(&view.rows);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(zk_jobs);
Datum
zk_jobs(PG_FUNCTION_ARGS)
{
	return fill(fcinfo, (View){.put_job = put_record});
}

PG_FUNCTION_INFO_V1(zk_job_history);
Datum
zk_job_history(PG_FUNCTION_ARGS)
{
	return fill(fcinfo, (View){.put_job = put_history});
}

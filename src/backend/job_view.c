/*
 * job_view.c
 *	  Lists the jobs for zk_jobs, settling on the way what this database can.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/arguments.h"
#include "backend/errand.h"
#include "backend/job_markers.h"
#include "backend/rows.h"
#include "backend/slot.h"

enum
{
	COLUMN_NAME,
	COLUMN_EVERY,
	COLUMN_ORIGIN,
	COLUMN_TICK,
	COLUMN_STATE,
	COLUMN_INSTANCE,
	COLUMN_ATTEMPT,
	COLUMN_STARTED,
	COLUMN_FINISHED,
	COLUMN_LAST_SUCCESS,
	COLUMN_LAST_FAILURE,
	COLUMN_LAST_ERROR,
	COLUMN_OVERDUE,
	COLUMN_COUNT
};

typedef struct Row
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Row;

static void
set_time(Row *row, int column, int64 time_us, bool is_known)
{
	row->values[column] = TimestampTzGetDatum(time_us - ZKL_EPOCH_SHIFT);
	row->nulls[column] = !is_known;
}

static Datum
escaped_text(const char *bytes)
{
	return CStringGetTextDatum(zkl_text_for_message(bytes, (int) strlen(bytes)));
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

static HeapTuple
make_row(TupleDesc columns, const ZklRecord *record, const ZklRun *run, bool has_runner)
{
	const ZklJob *job = &record->job;
	bool has_vanished = run->state == ZKL_RUN_RUNNING && !has_runner;
	Row row = {.values = {
				   [COLUMN_NAME] =
					   zkl_rows_text((ZklText){zkl_key_name(&record->key), record->key.name_len}),
				   [COLUMN_EVERY] = every_as_interval(&job->schedule),
				   [COLUMN_STATE] = CStringGetTextDatum(state_name(run, has_runner)),
				   [COLUMN_INSTANCE] = escaped_text(run->instance),
				   [COLUMN_ATTEMPT] = Int32GetDatum((int32) run->attempt),
				   [COLUMN_LAST_ERROR] = escaped_text(has_vanished ? ZKL_JOB_VANISHED : job->error),
				   [COLUMN_OVERDUE] = BoolGetDatum(zkl_job_is_overdue(job, zkl_store_now_us())),
			   }};

	set_time(&row, COLUMN_ORIGIN, job->schedule.origin_us, true);
	set_time(&row, COLUMN_TICK, run->tick_us, true);
	set_time(&row, COLUMN_STARTED, run->started_us, true);
	set_time(&row, COLUMN_FINISHED, run->finished_us, run->finished_us != 0);
	set_time(&row, COLUMN_LAST_SUCCESS, job->succeeded_us, job->succeeded_us != 0);
	set_time(&row, COLUMN_LAST_FAILURE, job->failed_us, job->failed_us != 0);

	/* An error's text can quote anybody's data. */
	row.nulls[COLUMN_LAST_ERROR] = (job->failed_us == 0 && !has_vanished) ||
								   !has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	return heap_form_tuple(columns, row.values, row.nulls);
}

/* A runner is gone only if its run is unchanged after its ticket was found missing. */
static bool
look_for_runner(Oid markers, ZklRecord *record)
{
	for (;;)
	{
		ZklRun latest;

		zkl_markers_settle(markers, record);
		latest = record->job.runs[0];
		if (zkl_job_find_unfinished(&record->job, latest.id) == NULL)
			return false;
		if (zkl_store_has_ticket(&record->key, latest.session))
			return true;
		zkl_store_read(record);
		if (record->job.runs[0].id == latest.id && record->job.runs[0].state == latest.state)
			return false;
	}
}

static List *
make_rows(TupleDesc columns, Oid markers)
{
	List *rows = NIL;
	ListCell *cell;

	foreach(cell, zkl_store_list())
	{
		ZklRecord record;
		bool has_runner;

		zkl_key_copy(&record.key, lfirst(cell));
		if (!zkl_store_try_read(&record))
		{
			ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("leaving out zklock job \"%s\", whose record is unreadable",
						   zkl_name_for_message(&record.key)),
					errhint("Upgrade zklock here, or drop the record with zk_job_forget()."));
			continue;
		}
		has_runner = look_for_runner(markers, &record);
		for (int i = 0; i < record.job.run_count; i++)
			rows = lappend(rows,
						   make_row(columns, &record, &record.job.runs[i], has_runner && i == 0));
	}
	return rows;
}

PG_FUNCTION_INFO_V1(zk_jobs);
Datum
zk_jobs(PG_FUNCTION_ARGS)
{
	FuncCallContext *context;
	HeapTuple row;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext caller;
		TupleDesc columns;

		zkl_slot_attach();
		zkl_root_require();
		context = SRF_FIRSTCALL_INIT();
		caller = MemoryContextSwitchTo(context->multi_call_memory_ctx);
		get_call_result_type(fcinfo, NULL, &columns);
		context->user_fctx =
			make_rows(BlessTupleDesc(columns), zkl_markers_table(fcinfo->flinfo->fn_oid));
		MemoryContextSwitchTo(caller);
	}
	context = SRF_PERCALL_SETUP();
	if (context->call_cntr == (uint64) list_length(context->user_fctx))
		SRF_RETURN_DONE(context);
	row = list_nth(context->user_fctx, (int) context->call_cntr);
	SRF_RETURN_NEXT(context, HeapTupleGetDatum(row));
}

/*
 * once.c
 *	  The SQL functions that claim a job's tick and forget a job.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/jobs/markers.h"
#include "backend/jobs/runs.h"
#include "backend/lock/acquire.h"
#include "backend/lock/arguments.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/health.h"
#include "backend/zookeeper/outage.h"
#include "backend/zookeeper/root.h"
#include "shared/compat.h"
#include "shared/settings.h"

enum
{
	ARG_NAME,
	ARG_EVERY,
	ARG_ORIGIN,
	ARG_ATTEMPTS,
	ARG_TIMEOUT
};

static const ZklTerms job_lock = {
	.scope = ZKL_SCOPE_TRANSACTION, .mode = ZKL_EXCLUSIVE, .permits = 1};

static ZklSchedule
read_schedule(const Interval *every, TimestampTz origin)
{
	double period_us = (double) every->day * ZKL_DAY + (double) every->time;
	ZklSchedule schedule = {.months = every->month, .period_us = -1};

	if (origin < ZKL_TIME_MIN - ZKL_EPOCH_SHIFT || origin > ZKL_TIME_MAX - ZKL_EPOCH_SHIFT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the origin of a zklock job is out of range"),
				errhint("Give a time in the years 1 to 9999."));
	schedule.origin_us = origin + ZKL_EPOCH_SHIFT;
	if (period_us >= 0 && period_us <= ZKL_PERIOD_MAX)
		schedule.period_us = (int64) period_us;
	if (!zkl_schedule_is_valid(&schedule))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a zklock job cannot run every %s",
					   DatumGetCString(DirectFunctionCall1(interval_out, PointerGetDatum(every)))),
				errhint("Give a positive interval of at most 100 years: either whole months, or "
						"days and smaller units."));
	return schedule;
}

static ZklJobArguments
read_arguments(FunctionCallInfo fcinfo)
{
	ZklJobArguments arguments = {.schedule = read_schedule(PG_GETARG_INTERVAL_P(ARG_EVERY),
														   PG_GETARG_TIMESTAMPTZ(ARG_ORIGIN)),
								 .attempts = PG_GETARG_INT32(ARG_ATTEMPTS)};

	if (arguments.attempts < 1 || arguments.attempts > ZKL_JOB_ATTEMPTS_MAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a zklock job cannot have %d attempts", arguments.attempts),
				errhint("Give a number from 1 to %d.", ZKL_JOB_ATTEMPTS_MAX));
	arguments.tick_us = zkl_schedule_tick(&arguments.schedule,
										  GetCurrentTransactionStartTimestamp() + ZKL_EPOCH_SHIFT);
	return arguments;
}

/* The timeout is polymorphic: overloads that differ in a defaulted argument would be ambiguous. */
static int64
read_timeout(FunctionCallInfo fcinfo)
{
	switch (get_fn_expr_argtype(fcinfo->flinfo, ARG_TIMEOUT))
	{
		case INTERVALOID:
			return zkl_timeout_from_interval(PG_GETARG_INTERVAL_P(ARG_TIMEOUT));
		case INT2OID:
		case INT4OID:
			return zkl_timeout_from_ms(PG_GETARG_INT32(ARG_TIMEOUT));
		case INT8OID:
			return zkl_timeout_from_ms(PG_GETARG_INT64(ARG_TIMEOUT));
		case TEXTOID:
		case VARCHAROID:
			if (strcmp(text_to_cstring(PG_GETARG_TEXT_PP(ARG_TIMEOUT)), "none") == 0)
				return ZKL_NEVER;
			return zkl_timeout_from_text(PG_GETARG_TEXT_PP(ARG_TIMEOUT));
		default:
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("zklock timeout has the wrong type"),
					errhint("Give an interval, a text such as '5s', or whole milliseconds."));
	}
}

static char *
show_time(int64 time_us)
{
	return pstrdup(timestamptz_to_str(time_us - ZKL_EPOCH_SHIFT));
}

static _Noreturn void
refuse_schedule(const ZklKey *key)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("zklock job \"%s\" is known with a different schedule", zkl_name_for_message(key)),
		errhint("Give the \"every\" and \"origin\" that zk_jobs shows. To change them, call "
				"zk_job_forget() first."));
}

/* Returns whether the tick may be run. Raises an error for the verdicts that call for one. */
static bool
is_open(const ZklRecord *record, const ZklJobArguments *arguments)
{
	const ZklRun *latest = &record->job.runs[0];

	switch (zkl_job_judge(&record->job, arguments, zkl_store_now_us()))
	{
		case ZKL_JOB_OPEN:
			return true;
		case ZKL_JOB_SPENT:
			break;
		case ZKL_JOB_IN_DOUBT:
			ereport(
				WARNING,
				errmsg("the tick %s of zklock job \"%s\" is in doubt",
					   show_time(arguments->tick_us), zkl_name_for_message(&record->key)),
				errhint(
					"Read zk_jobs on instance \"%s\" to settle it. If the run wrote to a foreign "
					"table, check the remote data and call zk_job_forget().",
					zkl_text_for_message(latest->instance, (int) strlen(latest->instance))));
			break;
		case ZKL_JOB_EXHAUSTED:
			ereport(ERROR, errcode(ERRCODE_ZKLOCK_ATTEMPTS_USED_UP),
					errmsg("zklock job \"%s\" has used up its attempts",
						   zkl_name_for_message(&record->key)),
					errdetail("Attempt %d at the tick %s has failed.", (int) latest->attempt,
							  show_time(arguments->tick_us)),
					errhint("See last_error in zk_jobs. To try again, give more \"attempts\"."));
		case ZKL_JOB_OTHER_SCHEDULE:
			refuse_schedule(&record->key);
		case ZKL_JOB_IN_FUTURE:
			ereport(ERROR, errcode(ERRCODE_ZKLOCK_TICK_IN_FUTURE),
					errmsg("zklock job \"%s\" has a tick in the future",
						   zkl_name_for_message(&record->key)),
					errdetail("Its record is at %s.", show_time(latest->tick_us)),
					errhint("Correct this instance's clock. If the runner's was wrong, call "
							"zk_job_forget()."));
	}
	return false;
}

static ZklRun
new_run(Oid markers, const ZklKey *key, const ZklJobArguments *arguments)
{
	ZklRun run = {.state = ZKL_RUN_RUNNING,
				  .tick_us = arguments->tick_us,
				  .started_us = zkl_store_now_us(),
				  .home = zkl_markers_home(markers)};
	uint32 random;

	if (!pg_strong_random(&random, sizeof(random)))
		elog(ERROR, "could not generate a random id for a zklock job");
	run.id = zkl_job_run_id(random, zkl_holds_find(key)->request->id);
	run.session = zkl_step_begin()->table->session;
	zkl_step_end();
	zkl_settings_instance_name(run.instance);
	return run;
}

/*
 * Stores a new run if the tick is open. The caller holds the job's lock, so a read shows all that
 * the lock's earlier holders wrote.
 */
static bool
claim(Oid markers, ZklRecord *record, const ZklJobArguments *arguments)
{
	ZklRun run = new_run(markers, &record->key, arguments);

	zkl_store_read(record);
	if (record->job.run_count == 0)
		zkl_store_require_room(&record->key);
	while (zkl_job_find_unfinished(&record->job, run.id) == NULL)
	{
		ZklJob job;

		zkl_markers_settle(markers, record);
		zkl_exit_if_terminated();
		if (!is_open(record, arguments))
			return false;
		job = record->job;
		zkl_job_begin(&job, &arguments->schedule, &run);
		zkl_store_replace(record, &job);
	}
	zkl_exit_if_terminated();
	return true;
}

static void
lock_job(ZklKey *key, int64 timeout_us)
{
	if (!zkl_acquire(&key, 1, &job_lock, timeout_us))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("timed out waiting for zklock job \"%s\"", zkl_name_for_message(key)),
				errdetail("It is running, or its name is locked, and the tick is not done."),
				errhint("See zk_jobs, or give a longer \"timeout\"."));
}

static void
unlock_job(const ZklKey *key)
{
	zkl_holds_subtract(zkl_holds_find(key), &job_lock);
	zkl_wait_for_confirmations();
}

static void
require_usable_call(FunctionCallInfo fcinfo)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d of zk_once is null", i + 1),
					errhint("Give a value, or leave an optional argument out."));
	if (XactReadOnly)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot run a zklock job in a read-only transaction"),
				errdetail("Each run writes a row that proves its commit."),
				errhint("Call zk_once on a primary, in a transaction that is READ WRITE."));
	PreventCommandIfParallelMode("zk_once()");
}

/* Returns whether this transaction runs the tick. */
static bool
decide(Oid function, ZklRecord *record, const ZklJobArguments *arguments, int64 timeout_us)
{
	zkl_root_require();
	zkl_health_require_one_ensemble();

	/* A spent tick stays spent, so this read needs no lock and may be stale. */
	if (!zkl_store_try_read(record) ||
		zkl_job_judge(&record->job, arguments, zkl_store_now_us()) != ZKL_JOB_SPENT)
	{
		Oid markers = zkl_markers_table(function);

		lock_job(&record->key, timeout_us);
		if (claim(markers, record, arguments))
		{
			zkl_markers_add(markers, record, zkl_runs_remember(record, true));
			return true;
		}
		unlock_job(&record->key);
	}
	zkl_runs_remember(record, false);
	return false;
}

PG_FUNCTION_INFO_V1(zk_once);
Datum
zk_once(PG_FUNCTION_ARGS)
{
	const ZklSchedule *earlier;
	ZklRecord record;
	ZklJobArguments arguments;
	int64 timeout_us;
	int64 outer_limit_us;
	bool runs;

	zkl_slot_attach();
	require_usable_call(fcinfo);
	zkl_key_from_text(&record.key, PG_GETARG_TEXT_PP(ARG_NAME));
	arguments = read_arguments(fcinfo);
	timeout_us = read_timeout(fcinfo);
	zkl_exit_if_terminated();
	if ((earlier = zkl_runs_recall(&record.key, &runs)) != NULL)
	{
		if (!zkl_schedule_equal(earlier, &arguments.schedule))
			refuse_schedule(&record.key);
		PG_RETURN_BOOL(runs);
	}

	outer_limit_us = zkl_outage_limit(
		timeout_us == 0 || timeout_us == ZKL_NEVER ? ZKL_NEVER : zkl_now_us() + timeout_us);
	PG_TRY();
	{
		runs = decide(fcinfo->flinfo->fn_oid, &record, &arguments, timeout_us);
	}
	PG_FINALLY();
	{
		zkl_outage_limit(outer_limit_us);
	}
	PG_END_TRY();
	PG_RETURN_BOOL(runs);
}

PG_FUNCTION_INFO_V1(zk_job_forget);
Datum
zk_job_forget(PG_FUNCTION_ARGS)
{
	ZklKey key;
	bool existed;

	zkl_slot_attach();
	zkl_key_from_text(&key, PG_GETARG_TEXT_PP(ARG_NAME));
	lock_job(&key, ZKL_NEVER);
	existed = zkl_store_delete(&key);
	unlock_job(&key);
	PG_RETURN_BOOL(existed);
}

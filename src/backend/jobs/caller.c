/*
 * caller.c
 *	  Checks and converts the arguments of the SQL functions for jobs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "backend/jobs/caller.h"
#include "backend/jobs/store.h"
#include "backend/lock/arguments.h"
#include "shared/compat.h"

ZklSchedule
zkl_job_schedule_from(const Interval *every, TimestampTz origin)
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

Interval *
zkl_job_schedule_every(const ZklSchedule *schedule)
{
	Interval *every = palloc(sizeof(Interval));

	*every = (Interval){.month = (int32) schedule->months,
						.day = (int32) (schedule->period_us / ZKL_DAY),
						.time = schedule->period_us % ZKL_DAY};
	return every;
}

/* A role belongs to no one database, so its name is not converted from this one's encoding. */
void
zkl_job_owner_from(Oid role, char *owner)
{
	strlcpy(owner, GetUserNameFromId(role, false), ZKL_JOB_OWNER_SIZE);
}

static ZklJobArguments
read_arguments(FunctionCallInfo fcinfo, int origin_position)
{
	ZklJobArguments arguments = {
		.schedule =
			zkl_job_schedule_from(PG_GETARG_INTERVAL_P(1), PG_GETARG_TIMESTAMPTZ(origin_position)),
		.attempts = PG_GETARG_INT32(origin_position + 1)};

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
read_timeout(FunctionCallInfo fcinfo, int position)
{
	switch (get_fn_expr_argtype(fcinfo->flinfo, position))
	{
		case INTERVALOID:
			return zkl_timeout_from_interval(PG_GETARG_INTERVAL_P(position));
		case INT2OID:
		case INT4OID:
			return zkl_timeout_from_ms(PG_GETARG_INT32(position));
		case INT8OID:
			return zkl_timeout_from_ms(PG_GETARG_INT64(position));
		case TEXTOID:
		case VARCHAROID:
			if (zkl_is_word(text_to_cstring(PG_GETARG_TEXT_PP(position)), "none"))
				return ZKL_NEVER;
			return zkl_timeout_from_text(PG_GETARG_TEXT_PP(position));
		default:
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("zklock timeout has the wrong type"),
					errhint("Give an interval, a text such as '5s', or whole milliseconds."));
	}
}

static void
require_usable_call(FunctionCallInfo fcinfo)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(
				ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument %d of %s is null", i + 1, get_func_name(fcinfo->flinfo->fn_oid)),
				errhint("Give a value, or leave an optional argument out."));
	if (XactReadOnly)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot run a zklock job in a read-only transaction"),
				errdetail("Each run writes a row that proves its commit."),
				errhint("Call it on a primary, in a transaction that is READ WRITE."));
	PreventCommandIfParallelMode("a zklock job");
}

void
zkl_job_caller_read(ZklJobCaller *caller, FunctionCallInfo fcinfo, int origin_position)
{
	int timeout_position = origin_position + 2;

	require_usable_call(fcinfo);
	caller->function = fcinfo->flinfo->fn_oid;
	zkl_key_from_text(&caller->key, PG_GETARG_TEXT_PP(0));
	caller->arguments = read_arguments(fcinfo, origin_position);
	caller->timeout_us =
		timeout_position < PG_NARGS() ? read_timeout(fcinfo, timeout_position) : ZKL_NEVER;
	caller->waits = true;
	zkl_job_owner_from(GetUserId(), caller->role);
}

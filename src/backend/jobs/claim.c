/*
 * claim.c
 *	  Takes a job's lock, and stores a new run if the tick is open.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/jobs/claim.h"
#include "backend/jobs/markers.h"
#include "backend/jobs/runs.h"
#include "backend/jobs/whole_job.h"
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

/* How long zk_try_once, or zk_run without "wait", waits for a holder that has begun no run. */
#define BRIEF_HOLDER_US ZKL_SECOND
#define BRIEF_HOLDER_POLL_US (5 * ZKL_MS)

static const ZklTerms job_lock = {
	.scope = ZKL_SCOPE_TRANSACTION, .mode = ZKL_EXCLUSIVE, .permits = 1};

static char *
show_time(int64 time_us)
{
	return pstrdup(timestamptz_to_str(time_us - ZKL_EPOCH_SHIFT));
}

static char *
show_schedule(const ZklSchedule *schedule)
{
	Datum every =
		DirectFunctionCall1(interval_out, PointerGetDatum(zkl_job_schedule_every(schedule)));

	return psprintf("every %s from %s", DatumGetCString(every), show_time(schedule->origin_us));
}

static _Noreturn void
refuse_schedule(const ZklKey *key, const ZklSchedule *known, const ZklSchedule *given)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("zklock job \"%s\" is known with a different schedule", zkl_name_for_message(key)),
		errdetail("It runs %s; this call says %s.", show_schedule(known), show_schedule(given)),
		errhint("Give the \"every\" and \"origin\" that zk_jobs shows. To change them, call "
				"zk_job_alter() first."));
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
			ereport(WARNING,
					errmsg("the tick %s of zklock job \"%s\" is in doubt",
						   show_time(arguments->tick_us), zkl_name_for_message(&record->key)),
					errhint("Instance \"%s\" settles it when it can. If the run wrote to a foreign "
							"table, check the remote data and call zk_job_forget().",
							zkl_string_for_message(latest->instance)));
			break;
		case ZKL_JOB_EXHAUSTED:
			ereport(
				ERROR, errcode(ERRCODE_ZKLOCK_ATTEMPTS_USED_UP),
				errmsg("zklock job \"%s\" has used up its attempts",
					   zkl_name_for_message(&record->key)),
				errdetail("Attempt %d at the tick %s has failed.", (int) latest->attempt,
						  show_time(arguments->tick_us)),
				errhint(
					"See last_error in zk_jobs. To try again in this tick, add attempts => %d to the call.",
					(int) latest->attempt + 1));
		case ZKL_JOB_OTHER_SCHEDULE:
			refuse_schedule(&record->key, &record->job.schedule, &arguments->schedule);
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

static bool
has_other_owner(const ZklWholeJob *whole, const ZklJobCaller *caller)
{
	return whole->details.owner[0] != '\0' && strcmp(whole->details.owner, caller->role) != 0;
}

static void
require_owner(const ZklWholeJob *whole, const ZklJobCaller *caller)
{
	const char *owner = whole->details.owner;

	if (has_other_owner(whole, caller))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("zklock job \"%s\" belongs to role \"%s\"", zkl_name_for_message(&caller->key),
				   zkl_string_for_message(owner)),
			errhint(
				"Call it as that role, choose another name, or change the owner with zk_job_alter()."));
}

/*
 * Reads the job without its lock, and returns whether the tick is spent. A spent tick stays spent,
 * so a stale read will do for that. A caller with the wrong role or schedule gets its error here,
 * once a current read confirms it: if it took the lock first, callers that do not wait might give
 * up. A job that has no owner yet becomes the caller's.
 */
static bool
is_spent(ZklWholeJob *whole, const ZklJobCaller *caller)
{
	for (bool is_current = false; zkl_whole_job_try_read(whole); is_current = true)
	{
		ZklJobVerdict verdict =
			zkl_job_judge(&whole->record.job, &caller->arguments, zkl_store_now_us());

		if (has_other_owner(whole, caller) || verdict == ZKL_JOB_OTHER_SCHEDULE)
		{
			if (is_current)
			{
				require_owner(whole, caller);
				refuse_schedule(&caller->key, &whole->record.job.schedule,
								&caller->arguments.schedule);
			}
			zkl_whole_job_make_reads_current(zkl_settings.root);
		}
		else if (whole->record.job.run_count > 0 && whole->details.owner[0] == '\0')
		{
			strlcpy(whole->details.owner, caller->role, sizeof(whole->details.owner));
			zkl_whole_job_write(whole);
		}
		else
			return verdict == ZKL_JOB_SPENT;
	}
	return false;
}

/*
 * Stores a new run if the tick is open. The caller holds the job's lock, so a read shows all that
 * the lock's earlier holders wrote.
 */
static bool
begin_run(Oid markers, ZklWholeJob *whole, const ZklJobCaller *caller)
{
	const ZklJobArguments *arguments = &caller->arguments;
	ZklRecord *record = &whole->record;
	ZklRun run = new_run(markers, &record->key, arguments);

	zkl_whole_job_read(whole);
	while (zkl_job_find_unfinished(&record->job, run.id) == NULL)
	{
		require_owner(whole, caller);
		zkl_markers_settle(markers, record);
		zkl_exit_if_terminated();
		if (!is_open(record, arguments))
			return false;
		strlcpy(whole->details.owner, caller->role, sizeof(whole->details.owner));
		zkl_job_details_begin(&whole->details, &record->job, arguments->tick_us);
		zkl_job_begin(&record->job, &arguments->schedule, &run);
		zkl_whole_job_write(whole);
	}
	zkl_exit_if_terminated();
	return true;
}

void
zkl_job_lock(ZklKey *key, int64 timeout_us)
{
	if (!zkl_acquire(&key, 1, &job_lock, timeout_us))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("timed out waiting for zklock job \"%s\"", zkl_name_for_message(key)),
				errdetail("It is running, or its name is locked, and the tick is not done."),
				errhint("See zk_jobs, or give a longer \"timeout\"."));
}

void
zkl_job_unlock(const ZklKey *key)
{
	zkl_holds_subtract(zkl_holds_find(key), &job_lock);
	zkl_wait_for_confirmations();
}

/*
 * Takes the job's lock for a caller that does not wait for runs. The holder may be another caller
 * that will not run the tick, and giving up at once would then lose the tick. So this tries again
 * for a moment, unless the tick is spent or a run is under way.
 */
static bool
lock_unless_running(ZklWholeJob *whole, const ZklJobCaller *caller)
{
	ZklKey *key = &whole->record.key;
	ZklJob *job = &whole->record.job;
	int64 began_us = zkl_now_us();

	while (!zkl_acquire(&key, 1, &job_lock, 0))
	{
		if (is_spent(whole, caller) || zkl_job_find_unfinished(job, job->runs[0].id) != NULL ||
			zkl_now_us() > began_us + BRIEF_HOLDER_US)
			return false;
		zkl_wait(ZKL_WAIT_FOR_LOCK, began_us, zkl_now_us() + BRIEF_HOLDER_POLL_US);
	}
	return true;
}

static bool
decide(ZklWholeJob *whole, const ZklJobCaller *caller, int64 deadline_us)
{
	Oid markers;

	zkl_root_require();
	zkl_health_require_one_ensemble();
	if (is_spent(whole, caller))
		return false;
	markers = zkl_markers_table(caller->function);
	if (caller->waits)
		zkl_job_lock(&whole->record.key, deadline_us == ZKL_NEVER
											 ? caller->timeout_us
											 : Max(deadline_us - zkl_now_us(), 1));
	else if (!lock_unless_running(whole, caller))
		return false;
	if (begin_run(markers, whole, caller))
		return true;
	zkl_job_unlock(&caller->key);
	return false;
}

/* An outage delays a tick and does not lose it: the caller waits for as long as the tick lasts. */
static bool
decide_despite_outages(ZklWholeJob *whole, const ZklJobCaller *caller)
{
	const ZklJobArguments *arguments = &caller->arguments;
	int64 now_us = zkl_now_us();
	int64 tick_left_us =
		zkl_schedule_next(&arguments->schedule, arguments->tick_us) - zkl_store_now_us();
	int64 deadline_us = caller->timeout_us == 0 || caller->timeout_us == ZKL_NEVER
							? ZKL_NEVER
							: now_us + caller->timeout_us;
	int64 outer_limit_us = zkl_outage_limit(deadline_us);
	volatile bool has_won;

	zkl_outage_outlast(now_us + Min(tick_left_us, caller->timeout_us));
	PG_TRY();
	{
		has_won = decide(whole, caller, deadline_us);
	}
	PG_FINALLY();
	{
		zkl_outage_outlast(0);
		zkl_outage_limit(outer_limit_us);
	}
	PG_END_TRY();
	return has_won;
}

ZklClaim
zkl_job_claim(const ZklJobCaller *caller, ZklRecord *record)
{
	const ZklSchedule *earlier;
	ZklWholeJob whole;
	bool has_won;

	zkl_exit_if_terminated();
	if ((earlier = zkl_runs_recall(&caller->key, &has_won)) != NULL)
	{
		if (!zkl_schedule_equal(earlier, &caller->arguments.schedule))
			refuse_schedule(&caller->key, earlier, &caller->arguments.schedule);
		return has_won ? ZKL_CLAIM_WON_BEFORE : ZKL_CLAIM_LOST;
	}
	whole.record = (ZklRecord){.key = caller->key};
	has_won = decide_despite_outages(&whole, caller);
	*record = whole.record;
	zkl_runs_remember(record, &caller->arguments.schedule, has_won);
	return has_won ? ZKL_CLAIM_WON : ZKL_CLAIM_LOST;
}

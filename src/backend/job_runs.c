/*
 * job_runs.c
 *	  Follows a transaction that runs jobs, and records how it ends.
 *
 * The callbacks are registered after those of the locks, and so run before them: "committing"
 * precedes the last check of the lease, and "done" or "failed" the release of the job's lock.
 * If that last write is not made, whoever next looks at the record draws the conclusion.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "backend/arguments.h"
#include "backend/errors.h"
#include "backend/guard.h"
#include "backend/job_runs.h"
#include "backend/keys.h"
#include "backend/slot.h"

typedef struct Answer
{
	ZklKey *key;
	ZklSchedule schedule;
	bool runs;
} Answer;

typedef struct Run
{
	struct Run *earlier; /* never at a deeper level */
	ZklKey *key;
	uint64 id;
	int nest_level; /* whose rollback fails it */
	int version;	/* this and the next: its record as last seen */
	ZklJob *job;	/* cut off after its last run */
} Run;

/* In the transaction's memory. */
static HTAB *answers;
static Run *latest_run;
static int run_count; /* those rolled back too */

static char last_error[ZKL_JOB_ERROR_SIZE];
static emit_log_hook_type previous_log_hook;

/* By the time of an abort, the error that caused it is out of reach. */
static void
note_error(ErrorData *error)
{
	if (previous_log_hook)
		previous_log_hook(error);
	if (answers != NULL && error->elevel >= ERROR && error->message != NULL)
	{
		int len =
			snprintf(last_error, sizeof(last_error), "%s: ", unpack_sql_state(error->sqlerrcode));
		int room = (int) sizeof(last_error) - len - 1;

		strlcpy(last_error + len, error->message,
				pg_mbcliplen(error->message, (int) strlen(error->message), room) + 1);
	}
}

static Size
job_size(const ZklJob *job)
{
	return offsetof(ZklJob, runs) + job->run_count * sizeof(ZklRun);
}

static void
keep_record(Run *run, const ZklRecord *record)
{
	ZklJob *job = MemoryContextAlloc(TopTransactionContext, job_size(&record->job));

	memcpy(job, &record->job, job_size(&record->job));
	if (run->job != NULL)
		pfree(run->job);
	run->job = job;
	run->version = record->version;
}

static void
restore_record(const Run *run, ZklRecord *record)
{
	*record = (ZklRecord){.version = run->version};
	zkl_key_copy(&record->key, run->key);
	memcpy(&record->job, run->job, job_size(run->job));
}

static void
announce_commit(Run *run)
{
	ZklRecord record;

	restore_record(run, &record);
	for (;;)
	{
		ZklJob job = record.job;
		ZklRun *stored = zkl_job_find_unfinished(&job, run->id);

		zkl_guard_check();
		if (stored == NULL)
			ereport(
				ERROR, errcode(ERRCODE_ZKLOCK_RUN_DISOWNED),
				errmsg("the record of zklock job \"%s\" no longer has this run",
					   zkl_name_for_message(run->key)),
				errhint("Do not forget a job or delete its znode while it runs. Run it again."));
		if (stored->state == ZKL_RUN_COMMITTING)
			return;
		stored->state = ZKL_RUN_COMMITTING;
		zkl_store_replace(&record, &job);
		keep_record(run, &record);
	}
}

static void
prepare_for_commit(XactEvent event)
{
	for (Run *run = latest_run; run != NULL; run = run->earlier)
	{
		if (event == XACT_EVENT_PRE_PREPARE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that runs a zklock job"),
					errhint("End it with a plain COMMIT."));

		/* "done" must not be stored for a commit that a crash can undo. */
		ForceSyncCommit();
		announce_commit(run);
	}
}

static void
end_runs(int from_nest_level, const char *error)
{
	/* A backend that is being terminated must not keep the job's lock waiting. */
	bool is_reachable = zkl_shared->table->connected || zkl_slot->doom == ZKL_DOOM_NONE;

	while (latest_run != NULL && latest_run->nest_level >= from_nest_level)
	{
		const Run *run = latest_run;
		ZklRecord record;

		latest_run = run->earlier;
		hash_search(answers, &run->key, HASH_REMOVE, NULL);
		restore_record(run, &record);
		is_reachable = is_reachable && zkl_store_finish_quietly(&record, run->id, error);
		if (!is_reachable)
			zkl_warn_unconfirmed(
				"the end of a run of zklock job", run->key, NULL,
				"If its tick shows as in doubt, read zk_jobs in this database to settle it.");
	}
	last_error[0] = '\0';
}

static void
on_transaction(XactEvent event, void *argument)
{
	if (answers == NULL)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		prepare_for_commit(event);
		return;
	}
	if (event == XACT_EVENT_COMMIT)
		end_runs(0, NULL);
	else
		end_runs(0, last_error[0] ? last_error : "the transaction was rolled back");
	answers = NULL;
	run_count = 0;
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int nest_level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_COMMIT_SUB)
		for (Run *run = latest_run; run != NULL && run->nest_level >= nest_level;
			 run = run->earlier)
			run->nest_level = nest_level - 1;
	else if (event == SUBXACT_EVENT_ABORT_SUB && answers != NULL)
		end_runs(nest_level, last_error[0] ? last_error : "a savepoint was rolled back");
}

const ZklSchedule *
zkl_runs_recall(const ZklKey *key, bool *runs)
{
	const Answer *answer = answers != NULL ? hash_search(answers, &key, HASH_FIND, NULL) : NULL;

	if (answer == NULL)
		return NULL;
	*runs = answer->runs;
	return &answer->schedule;
}

static void
install_hooks(void)
{
	static bool is_hooked;

	if (is_hooked)
		return;
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	previous_log_hook = emit_log_hook;
	emit_log_hook = note_error;
	is_hooked = true;
}

int
zkl_runs_remember(const ZklRecord *record, bool runs)
{
	ZklKey *key = zkl_keys_duplicate(TopTransactionContext, &record->key);
	Answer *answer;

	install_hooks();
	if (answers == NULL)
		answers = zkl_keys_create_table(TopTransactionContext, "zklock answers", sizeof(Answer));
	if (runs)
	{
		Run *run = MemoryContextAlloc(TopTransactionContext, sizeof(Run));

		*run = (Run){.earlier = latest_run,
					 .key = key,
					 .id = record->job.runs[0].id,
					 .nest_level = GetCurrentTransactionNestLevel()};
		keep_record(run, record);
		latest_run = run;
		run_count++;
	}
	answer = hash_search(answers, &key, HASH_ENTER, NULL);
	*answer = (Answer){.key = key, .schedule = record->job.schedule, .runs = runs};
	return run_count;
}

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
#include "miscadmin.h"
#include "utils/memutils.h"

#include "backend/arguments.h"
#include "backend/errors.h"
#include "backend/guard.h"
#include "backend/job_runs.h"
#include "backend/slot.h"

typedef struct Answer
{
	struct Answer *earlier;
	bool runs;
	uint64 run;
	int nest_level; /* whose rollback fails the run */
	ZklRecord record;
} Answer;

static Answer *answers; /* in the transaction's memory */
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

static void
announce_commit(Answer *answer)
{
	for (;;)
	{
		ZklJob job = answer->record.job;
		ZklRun *run = zkl_job_find_unfinished(&job, answer->run);

		zkl_guard_check();
		if (run == NULL)
			ereport(
				ERROR, errcode(ERRCODE_ZKLOCK_RUN_DISOWNED),
				errmsg("the record of zklock job \"%s\" no longer has this run",
					   zkl_name_for_message(&answer->record.key)),
				errhint("Do not forget a job or delete its znode while it runs. Run it again."));
		if (run->state == ZKL_RUN_COMMITTING)
			return;
		run->state = ZKL_RUN_COMMITTING;
		zkl_store_replace(&answer->record, &job);
	}
}

static void
prepare_for_commit(XactEvent event)
{
	for (Answer *answer = answers; answer != NULL; answer = answer->earlier)
	{
		if (!answer->runs)
			continue;
		if (event == XACT_EVENT_PRE_PREPARE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that runs a zklock job"),
					errhint("End it with a plain COMMIT."));

		/* "done" must not be stored for a commit that a crash can undo. */
		ForceSyncCommit();
		announce_commit(answer);
	}
}

static void
warn_unrecorded(const Answer *answer)
{
	zkl_warn_unconfirmed(
		"the end of a run of zklock job", &answer->record.key, NULL,
		"If its tick shows as in doubt, read zk_jobs in this database to settle it.");
}

static void
end_runs(int from_nest_level, const char *error)
{
	/* A backend that is being terminated must not keep the job's lock waiting. */
	bool is_reachable = zkl_shared->table->connected || zkl_slot->doom == ZKL_DOOM_NONE;

	for (Answer **link = &answers; *link != NULL;)
	{
		Answer *answer = *link;

		if (!answer->runs || answer->nest_level < from_nest_level)
		{
			link = &answer->earlier;
			continue;
		}
		*link = answer->earlier;
		is_reachable =
			is_reachable && zkl_store_finish_quietly(&answer->record, answer->run, error);
		if (!is_reachable)
			warn_unrecorded(answer);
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
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int nest_level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_COMMIT_SUB)
		for (Answer *answer = answers; answer != NULL; answer = answer->earlier)
			answer->nest_level = Min(answer->nest_level, nest_level - 1);
	else if (event == SUBXACT_EVENT_ABORT_SUB && answers != NULL)
		end_runs(nest_level, last_error[0] ? last_error : "a savepoint was rolled back");
}

const ZklRecord *
zkl_runs_recall(const ZklKey *key, bool *runs)
{
	for (const Answer *answer = answers; answer != NULL; answer = answer->earlier)
	{
		if (zkl_key_equal(&answer->record.key, key))
		{
			*runs = answer->runs;
			return &answer->record;
		}
	}
	return NULL;
}

ZklRecord *
zkl_runs_remember(const ZklRecord *record, bool runs)
{
	static bool is_hooked;
	Answer *answer = MemoryContextAlloc(TopTransactionContext, sizeof(Answer));

	if (!is_hooked)
	{
		RegisterXactCallback(on_transaction, NULL);
		RegisterSubXactCallback(on_subtransaction, NULL);
		previous_log_hook = emit_log_hook;
		emit_log_hook = note_error;
		is_hooked = true;
	}
	*answer = (Answer){.earlier = answers,
					   .runs = runs,
					   .run = record->job.runs[0].id,
					   .nest_level = GetCurrentTransactionNestLevel(),
					   .record = *record};
	answers = answer;
	return &answer->record;
}

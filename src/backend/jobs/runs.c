/*
 * runs.c
 *	  Follows a transaction that runs jobs, and records how it ends.
 *
 * backend/lock/hooks.c sets the order: "committing" is stored before the last lease check, and
 * "done" or "failed" before the job's lock is released. If that last write is not made, the next
 * reader of the record, or a settler, works out how the run ended.
 *
 * While zk_run's command works, its run and its lock are at ZKL_LASTING_LEVEL, where no commit or
 * rollback ends them. They rejoin the command's last transaction, and end with it like any others.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "backend/jobs/durability.h"
#include "backend/jobs/last_error.h"
#include "backend/jobs/runs.h"
#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/lock/foreign_tables.h"
#include "backend/lock/holds.h"
#include "backend/lock/hooks.h"
#include "backend/lock/keys.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"

#define FIRST_CAPACITY 4

/* A run's home is the database that has its marker. With none, a missing marker proves nothing. */
#define NO_HOME 0

typedef struct Decision
{
	ZklKey *key;
	ZklSchedule schedule;
	bool has_won;
} Decision;

/* The runs that have not ended, by nest level. They and their keys are in TopMemoryContext. */
static struct
{
	ZklOwnRun *runs;
	int count;
	int capacity;
} own;

static struct Transaction
{
	HTAB *decisions;   /* in TopTransactionContext */
	int begun;		   /* counts the runs that were rolled back too */
	bool is_announced; /* all its runs are stored as committing */
	bool may_have_committed_remotely;
} transaction;

/* The index of the first run that is at this nest level or a deeper one. */
static int
first_run_from(int nest_level)
{
	int first = own.count;

	while (first > 0 && own.runs[first - 1].nest_level >= nest_level)
		first--;
	return first;
}

static void
mark_committing(ZklJob *job, uint64 id, const void *writes_remotely)
{
	ZklRun *run = zkl_job_find_unfinished(job, id);

	if (run == NULL)
		return;
	run->state = ZKL_RUN_COMMITTING;
	if (*(const bool *) writes_remotely)
		run->home = NO_HOME;
}

static void
announce_commit(ZklOwnRun *run, bool writes_remotely)
{
	ZklRecord record;

	zkl_store_unpack(run, &record);
	for (;;)
	{
		ZklJob job = record.job;
		ZklRun *stored = zkl_job_find_unfinished(&job, run->id);

		zkl_exit_if_terminated();
		if (stored == NULL)
			ereport(
				ERROR, errcode(ERRCODE_ZKLOCK_RUN_DISOWNED),
				errmsg("the record of zklock job \"%s\" no longer has this run",
					   zkl_name_for_message(run->key)),
				errhint("Do not forget a job or delete its znode while it runs. Run it again."));
		if (stored->state == ZKL_RUN_COMMITTING)
			return;
		mark_committing(&job, run->id, &writes_remotely);
		zkl_store_replace(&record, &job);
		zkl_store_pack(run, &record);
	}
}

static void
before_commit(bool is_prepare)
{
	int first = first_run_from(ZKL_TOP_LEVEL);
	bool writes_remotely;

	if (own.count == first || transaction.is_announced)
		return;
	if (is_prepare)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that runs a zklock job"),
				errhint("End it with a plain COMMIT."));

	/* "done" must not be stored for a commit that a crash can undo. */
	ForceSyncCommit();
	writes_remotely = zkl_foreign_tables_are_written();
	if (own.count - first > 1)
		zkl_store_try_change_all(&own.runs[first], own.count - first, mark_committing,
								 &writes_remotely);
	for (int i = first; i < own.count; i++)
		announce_commit(&own.runs[i], writes_remotely);
	transaction.is_announced = true;
	transaction.may_have_committed_remotely = writes_remotely;
}

static void
forget_runs(int first)
{
	while (own.count > first)
	{
		ZklOwnRun *run = &own.runs[--own.count];

		if (transaction.decisions != NULL)
			hash_search(transaction.decisions, &run->key, HASH_REMOVE, NULL);
		pfree(run->key);
		pfree(run->job);
	}
}

static void
leave_in_doubt(int first, const char *message)
{
	for (const ZklOwnRun *run = own.runs + first; run < own.runs + own.count; run++)
	{
		if (run->is_end_recorded)
			continue;
		zkl_note_doubt();
		zkl_warn_unconfirmed(message, run->key, NULL,
							 "Its tick may show as in doubt, until this instance can settle it.");
	}
}

/*
 * Ends the runs at this nest level and deeper: as done if the cause is NULL, and otherwise as
 * failed. If an error caused the rollback, its text is stored in place of the cause.
 */
static void
end_runs(int from_nest_level, const char *cause)
{
	int first = first_run_from(from_nest_level);

	/*
	 * An error may go on to unwind many savepoints, each with its own call of this function, so
	 * these do not each wait for ZooKeeper. A failure that is never stored loses only its text: a
	 * run without its lock counts as failed.
	 */
	bool awaits_replies = from_nest_level <= ZKL_TOP_LEVEL || transaction.begun == 1;

	if (first == own.count)
		return;

	/* A backend that is being terminated must not keep the job's lock waiting. */
	if (zkl_shared->table->connected || zkl_slot->termination == ZKL_NOT_TERMINATED)
		zkl_store_finish_quietly(&own.runs[first], own.count - first,
								 cause != NULL ? zkl_job_error_text(cause) : NULL, awaits_replies);
	leave_in_doubt(first, "ZooKeeper has not confirmed the end of a run of zklock job");
	forget_runs(first);
}

static const ZklTransactionCallbacks callbacks;

/*
 * After a failed commit, another attempt would repeat what a foreign server has committed. So such
 * runs stay in doubt.
 */
static void
after_transaction(bool has_committed)
{
	int level = proc_exit_inprogress && !has_committed ? ZKL_LASTING_LEVEL : ZKL_TOP_LEVEL;

	if (has_committed && transaction.is_announced && !zkl_own_commit_is_durable())
		leave_in_doubt(first_run_from(level),
					   "no synchronous standby has confirmed the commit of zklock job");
	else if (has_committed)
		end_runs(level, NULL);
	else if (!transaction.may_have_committed_remotely)
		end_runs(level, "the transaction was rolled back");
	forget_runs(first_run_from(level));
	zkl_job_error_forget();
	transaction = (struct Transaction){0};
	if (own.count > 0)
		zkl_hooks_follow_transaction(&callbacks);
}

static void
after_savepoint_release(int nest_level)
{
	for (int i = first_run_from(nest_level); i < own.count; i++)
		own.runs[i].nest_level = nest_level - 1;
}

static void
after_savepoint_rollback(int nest_level)
{
	end_runs(nest_level, "a savepoint was rolled back");
}

static const ZklTransactionCallbacks callbacks = {
	.before_commit = before_commit,
	.after_transaction = after_transaction,
	.after_savepoint_start = zkl_job_error_forget, /* ROLLBACK TO ends the error */
	.after_savepoint_release = after_savepoint_release,
	.after_savepoint_rollback = after_savepoint_rollback,
	.on_report = zkl_job_error_note,
};

const ZklSchedule *
zkl_runs_recall(const ZklKey *key, bool *has_won)
{
	const Decision *decision = transaction.decisions != NULL
								   ? hash_search(transaction.decisions, &key, HASH_FIND, NULL)
								   : NULL;

	*has_won = decision == NULL || decision->has_won;
	if (decision != NULL)
		return &decision->schedule;
	for (int i = 0; i < own.count && own.runs[i].nest_level == ZKL_LASTING_LEVEL; i++)
		if (zkl_key_equal(own.runs[i].key, key))
			return &own.runs[i].job->schedule;
	return NULL;
}

static void
add_run(const ZklRecord *record)
{
	ZklOwnRun run = {.id = record->job.runs[0].id, .nest_level = GetCurrentTransactionNestLevel()};

	if (own.count == own.capacity)
	{
		int capacity = Max(2 * own.capacity, FIRST_CAPACITY);
		Size size = capacity * sizeof(ZklOwnRun);

		own.runs = own.runs != NULL ? repalloc(own.runs, size)
									: MemoryContextAlloc(TopMemoryContext, size);
		own.capacity = capacity;
	}
	run.key = zkl_keys_duplicate(TopMemoryContext, &record->key);
	zkl_store_pack(&run, record);
	own.runs[own.count++] = run;
	transaction.begun++;
	transaction.is_announced = false;
}

void
zkl_runs_remember(const ZklRecord *record, const ZklSchedule *schedule, bool has_won)
{
	ZklKey *key = zkl_keys_duplicate(TopTransactionContext, &record->key);
	Decision *decision;

	zkl_hooks_follow_transaction(&callbacks);
	if (transaction.decisions == NULL)
		transaction.decisions =
			zkl_keys_create_table(TopTransactionContext, "zklock decisions", sizeof(Decision));
	if (has_won)
		add_run(record);
	decision = hash_search(transaction.decisions, &key, HASH_ENTER, NULL);
	*decision = (Decision){.key = key, .schedule = *schedule, .has_won = has_won};
}

int
zkl_runs_begun(void)
{
	return transaction.begun;
}

bool
zkl_runs_are_under_way(void)
{
	return own.count > 0;
}

static void
move_run(ZklOwnRun *run, int nest_level)
{
	run->nest_level = nest_level;
	zkl_holds_move_level(zkl_holds_find_exactly(run->key), nest_level);
}

void
zkl_runs_outlast_transaction(void)
{
	move_run(&own.runs[own.count - 1], ZKL_LASTING_LEVEL);
}

void
zkl_runs_rejoin_transaction(void)
{
	move_run(&own.runs[first_run_from(ZKL_TOP_LEVEL) - 1], ZKL_TOP_LEVEL);
	transaction.begun++;
	transaction.is_announced = false;
}

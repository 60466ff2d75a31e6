/*
 * runs.c
 *	  Follows a transaction that runs jobs, and records how it ends.
 *
 * backend/lock/hooks.c sets the order: "committing" is stored before the last lease check, and
 * "done" or "failed" before the job's lock is released. If that last write is not made, the next
 * reader of the record works out how the run ended.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "backend/jobs/last_error.h"
#include "backend/jobs/runs.h"
#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/lock/foreign_tables.h"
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
	bool runs;
} Decision;

/* The current transaction's jobs. The pointers lead into TopTransactionContext. */
static struct Transaction
{
	HTAB *decisions;
	ZklOwnRun *runs; /* those that have not ended, by nest level */
	int count;
	int capacity;
	int begun;		   /* counts the runs that were rolled back too */
	bool is_announced; /* all runs are stored as committing */
	bool may_have_committed_remotely;
} transaction;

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
	bool writes_remotely;

	if (transaction.count == 0 || transaction.is_announced)
		return;
	if (is_prepare)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that runs a zklock job"),
				errhint("End it with a plain COMMIT."));

	/* "done" must not be stored for a commit that a crash can undo. */
	ForceSyncCommit();
	writes_remotely = zkl_foreign_tables_are_written();
	if (transaction.count > 1)
		zkl_store_try_change_all(transaction.runs, transaction.count, mark_committing,
								 &writes_remotely);
	for (int i = 0; i < transaction.count; i++)
		announce_commit(&transaction.runs[i], writes_remotely);
	transaction.is_announced = true;
	transaction.may_have_committed_remotely = writes_remotely;
}

/* The index of the first run that is at this nest level or a deeper one. */
static int
first_run_from(int nest_level)
{
	int first = transaction.count;

	while (first > 0 && transaction.runs[first - 1].nest_level >= nest_level)
		first--;
	return first;
}

/*
 * Ends the runs at this nest level and deeper: as done if the cause is NULL, and otherwise as
 * failed. If an error caused the rollback, its text is stored in place of the cause.
 */
static void
end_runs(int from_nest_level, const char *cause)
{
	int first = first_run_from(from_nest_level);
	int count = transaction.count - first;
	ZklOwnRun *runs;

	/*
	 * An error may go on to unwind many savepoints, each with its own call of this function, so
	 * these do not each wait for ZooKeeper. A failure that is never stored loses only its text: a
	 * run without its lock counts as failed.
	 */
	bool awaits_replies = from_nest_level == 0 || transaction.begun == 1;

	if (count == 0)
		return;
	runs = &transaction.runs[first];
	transaction.count = first;

	/* A backend that is being terminated must not keep the job's lock waiting. */
	if (zkl_shared->table->connected || zkl_slot->termination == ZKL_NOT_TERMINATED)
		zkl_store_finish_quietly(runs, count, cause != NULL ? zkl_job_error_text(cause) : NULL,
								 awaits_replies);
	for (const ZklOwnRun *run = runs; run < runs + count; run++)
	{
		hash_search(transaction.decisions, &run->key, HASH_REMOVE, NULL);
		if (!run->is_end_recorded)
			zkl_warn_unconfirmed(
				"the end of a run of zklock job", run->key, NULL,
				"If its tick shows as in doubt, read zk_jobs in this database to settle it.");
	}
}

/* Another attempt would repeat what a foreign server has committed, so such runs stay in doubt. */
static void
after_transaction(bool has_committed)
{
	if (has_committed)
		end_runs(0, NULL);
	else if (!transaction.may_have_committed_remotely)
		end_runs(0, "the transaction was rolled back");
	zkl_job_error_forget();
	transaction = (struct Transaction){0};
}

static void
after_savepoint_release(int nest_level)
{
	for (int i = first_run_from(nest_level); i < transaction.count; i++)
		transaction.runs[i].nest_level = nest_level - 1;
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
zkl_runs_recall(const ZklKey *key, bool *runs)
{
	const Decision *decision = transaction.decisions != NULL
								   ? hash_search(transaction.decisions, &key, HASH_FIND, NULL)
								   : NULL;

	if (decision == NULL)
		return NULL;
	*runs = decision->runs;
	return &decision->schedule;
}

static void
add_run(ZklKey *key, const ZklRecord *record)
{
	ZklOwnRun run = {
		.key = key, .id = record->job.runs[0].id, .nest_level = GetCurrentTransactionNestLevel()};

	if (transaction.count == transaction.capacity)
	{
		int capacity = Max(2 * transaction.capacity, FIRST_CAPACITY);
		Size size = capacity * sizeof(ZklOwnRun);

		transaction.runs = transaction.runs != NULL
							   ? repalloc(transaction.runs, size)
							   : MemoryContextAlloc(TopTransactionContext, size);
		transaction.capacity = capacity;
	}
	zkl_store_pack(&run, record);
	transaction.runs[transaction.count++] = run;
	transaction.begun++;
	transaction.is_announced = false;
}

int
zkl_runs_remember(const ZklRecord *record, bool runs)
{
	ZklKey *key = zkl_keys_duplicate(TopTransactionContext, &record->key);
	Decision *decision;

	zkl_hooks_follow_transaction(&callbacks);
	if (transaction.decisions == NULL)
		transaction.decisions =
			zkl_keys_create_table(TopTransactionContext, "zklock decisions", sizeof(Decision));
	if (runs)
		add_run(key, record);
	decision = hash_search(transaction.decisions, &key, HASH_ENTER, NULL);
	*decision = (Decision){.key = key, .schedule = record->job.schedule, .runs = runs};
	return transaction.begun;
}

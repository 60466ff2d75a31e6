/*
 * hooks.c
 *	  Checks the lease before a commit, and releases locks when their scope ends.
 *
 * A commit goes in this order:
 *
 *	1. the lease is checked, and jobs store "committing";
 *	2. other extensions' callbacks run, in which postgres_fdw commits its remote side;
 *	3. the lease is checked again, since that may have taken long;
 *	4. PostgreSQL commits, and jobs store "done";
 *	5. the locks are released.
 *
 * PostgreSQL calls the newest callback first. So the callback for step 3 is registered at server
 * start, and the callback for step 1 is registered anew after each statement in which a foreign
 * data wrapper may have registered its own.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/resowner.h"

#include "backend/lock/foreign_tables.h"
#include "backend/lock/holds.h"
#include "backend/lock/hooks.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"
#include "shared/compat.h"

static ProcessUtility_hook_type previous_utility_hook;
static ExecutorEnd_hook_type previous_executor_end_hook;

static const ZklTransactionCallbacks *active_callbacks;

/* Savepoints were rolled back, but their locks and runs are kept until the rollback is over. */
static bool is_rolling_back;

static void
check_commit(XactEvent event)
{
	zkl_exit_if_terminated();
	if (active_callbacks != NULL)
		active_callbacks->before_commit(event == XACT_EVENT_PRE_PREPARE);
	if (event == XACT_EVENT_PRE_PREPARE && zkl_holds_has_transaction_locks())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that holds a zklock transaction lock"),
				errdetail("A prepared transaction has no backend to end if the lock is lost."),
				errhint("Take a session lock, and keep it until COMMIT PREPARED has returned."));
}

static bool
precedes_commit(XactEvent event)
{
	return event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
}

static void
on_transaction_first(XactEvent event, void *argument)
{
	if (precedes_commit(event))
		check_commit(event);
}

/* Unregistering first frees the memory that the new entry takes, so registering cannot fail. */
static void
move_ahead_of_wrappers(void)
{
	UnregisterXactCallback(on_transaction_first, NULL);
	RegisterXactCallback(on_transaction_first, NULL);
}

/*
 * This comes before any release, so the replication position that is published with the release
 * covers this commit.
 */
static void
note_commit(XLogRecPtr end)
{
	if (zkl_slot->owner.held > 0)
		zkl_note_commit(end);
}

static void
on_transaction_last(XactEvent event, void *argument)
{
	if (zkl_slot == NULL)
		return;
	if (precedes_commit(event))
		check_commit(event);
	if (event == XACT_EVENT_COMMIT && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		note_commit(XactLastCommitEnd);
	if (active_callbacks != NULL &&
		(event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT))
	{
		const ZklTransactionCallbacks *ending = active_callbacks;

		active_callbacks = NULL;
		ending->after_transaction(event == XACT_EVENT_COMMIT);
	}
}

static void
roll_back_from(int nest_level)
{
	if (active_callbacks != NULL)
		active_callbacks->after_savepoint_rollback(nest_level);
	zkl_holds_release_transaction(nest_level);
}

/*
 * Returns whether another callback is sure to follow this savepoint's abort. ROLLBACK and the
 * backend's exit go on to abort the transaction, and ROLLBACK TO to start its savepoint again. With
 * an error there is no telling how far it will unwind.
 */
static bool
rollback_goes_on(void)
{
	return TransactionBlockStatusCode() == 'E' || proc_exit_inprogress;
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int nest_level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		if (active_callbacks != NULL)
			active_callbacks->after_savepoint_release(nest_level);
		zkl_holds_commit_level(nest_level);
	}
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		is_rolling_back = rollback_goes_on();
		if (is_rolling_back)
			return;
		roll_back_from(nest_level);
		zkl_wait_for_confirmations_later();
	}
	else if (event == SUBXACT_EVENT_START_SUB)
	{
		if (is_rolling_back)
		{
			is_rolling_back = false;
			roll_back_from(nest_level);
			zkl_wait_for_confirmations();
		}
		if (active_callbacks != NULL)
			active_callbacks->after_savepoint_start();
	}
}

/*
 * Transaction locks are released only after PostgreSQL's own. Any sooner, and the next holder could
 * miss this transaction's catalog changes.
 */
static void
on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *argument)
{
	if (phase != RESOURCE_RELEASE_AFTER_LOCKS ||
		CurrentResourceOwner != TopTransactionResourceOwner)
		return;
	is_rolling_back = false;
	if (zkl_holds_has_transaction_locks())
		zkl_holds_release_transaction(ZKL_TOP_LEVEL);
	if (zkl_wait_lacks_confirmations())
		zkl_wait_for_confirmations();
}

static void
on_executor_end(QueryDesc *query)
{
	(previous_executor_end_hook ? previous_executor_end_hook : standard_ExecutorEnd)(query);
	if (zkl_slot != NULL && zkl_foreign_tables_may_be_used(query->plannedstmt))
		move_ahead_of_wrappers();
}

static bool
sets_our_setting(const Node *node)
{
	const char *name = IsA(node, VariableSetStmt) ? ((const VariableSetStmt *) node)->name : NULL;

	return name != NULL && strncmp(name, "zklock.", strlen("zklock.")) == 0;
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const Node *node = statement->utilityStmt;
	bool discards = IsA(node, DiscardStmt) && ((const DiscardStmt *) node)->target == DISCARD_ALL;
	bool commits_prepared = IsA(node, TransactionStmt) &&
							((const TransactionStmt *) node)->kind == TRANS_STMT_COMMIT_PREPARED;
	bool is_our_setting = sets_our_setting(node);
	bool uses_wrapper = zkl_foreign_tables_may_be_used(statement);

	/* COMMIT PREPARED, among others, takes effect before any pre-commit callback runs. */
	zkl_exit_if_terminated();

	/*
	 * DISCARD ALL can fail after it has released PostgreSQL's advisory locks, which would leave
	 * zklock's behind. So both go beforehand, unless it is about to be refused in a transaction
	 * block.
	 */
	if (discards && zkl_holds_has_advisory_session_locks() &&
		!IsInTransactionBlock(context == PROCESS_UTILITY_TOPLEVEL))
		zkl_holds_release_advisory_session_locks();
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, text, read_only_tree, context, parameters, environment, destination, completion);
	if (is_our_setting)
		zkl_report_unknown_settings();
	if (zkl_slot == NULL)
		return;
	if (commits_prepared)
		note_commit(XactLastRecEnd);
	if (uses_wrapper)
		move_ahead_of_wrappers();

	/*
	 * The statement may have set application_name. Only a holder needs to publish that now: the
	 * views show only holders and waiters, and each attempt to lock publishes it too.
	 */
	if (zkl_slot->owner.epoch != ZKL_NO_EPOCH)
		zkl_activity_refresh();
	if (discards)
	{
		zkl_holds_release_both_session_scopes();
		zkl_wait_for_confirmations();
	}
}

void
zkl_hooks_install(void)
{
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	previous_executor_end_hook = ExecutorEnd_hook;
	ExecutorEnd_hook = on_executor_end;
	RegisterXactCallback(on_transaction_last, NULL);
}

void
zkl_hooks_register_callbacks(void)
{
	RegisterXactCallback(on_transaction_first, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	RegisterResourceReleaseCallback(on_release, NULL);
}

void
zkl_hooks_follow_transaction(const ZklTransactionCallbacks *callbacks)
{
	active_callbacks = callbacks;
}

void
zkl_hooks_report(const ErrorData *error)
{
	if (active_callbacks != NULL)
		active_callbacks->on_report(error);
}

/*
 * hooks.c
 *	  Checks the lease before a commit, and releases locks when their scope ends.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/resowner.h"

#include "backend/activity.h"
#include "backend/guard.h"
#include "backend/holds.h"
#include "backend/hooks.h"
#include "backend/slot.h"
#include "backend/wait.h"
#include "shared/compat.h"

static ProcessUtility_hook_type previous_utility_hook;

static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_PREPARE && zkl_holds_has_transaction_locks())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that holds a zklock transaction lock"),
				errdetail("A prepared transaction has no backend to end if the lock is lost."),
				errhint("Take a session lock, and keep it until COMMIT PREPARED has returned."));
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		zkl_guard_check();
}

static void
release_from(int nest_level)
{
	if (!zkl_holds_has_transaction_locks())
		return;
	zkl_holds_release_transaction(nest_level);
	zkl_wait_until_settled();
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB)
		zkl_holds_commit_level(GetCurrentTransactionNestLevel());
	else if (event == SUBXACT_EVENT_ABORT_SUB)
		release_from(GetCurrentTransactionNestLevel());
}

/* Any sooner, and the next holder could miss this transaction's catalog changes. */
static void
on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *argument)
{
	if (phase == RESOURCE_RELEASE_AFTER_LOCKS &&
		CurrentResourceOwner == TopTransactionResourceOwner)
		release_from(0);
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
	bool sets = sets_our_setting(node);

	/* COMMIT PREPARED, among others, takes effect before any pre-commit callback runs. */
	zkl_guard_check();
	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, text, read_only_tree, context, parameters, environment, destination, completion);
	if (sets)
		zkl_report_unknown_settings();
	zkl_activity_refresh();
	if (discards && zkl_slot != NULL)
	{
		zkl_holds_release_session();
		zkl_wait_until_settled();
	}
}

void
zkl_hooks_install(void)
{
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

void
zkl_hooks_register_callbacks(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	RegisterResourceReleaseCallback(on_release, NULL);
}

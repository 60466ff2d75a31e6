/*
 * snapshot.c
 *	  Recognizes a statement that only calls zklock, and clears its xmin.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "optimizer/optimizer.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "backend/process/snapshot.h"

static bool
is_own_function(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool is_null = true;
	Datum library = row != NULL ? SysCacheGetAttr(PROCOID, row, Anum_pg_proc_probin, &is_null) : 0;
	bool is_own = !is_null && strcmp(TextDatumGetCString(library), "$libdir/zklock") == 0;

	if (row != NULL)
		ReleaseSysCache(row);
	return is_own;
}

static bool
is_lone_lock_call(const PlannedStmt *statement)
{
	const Plan *plan = statement->planTree;
	const FuncExpr *call;

	if (!IsA(plan, Result) || plan->lefttree != NULL || statement->subplans != NIL ||
		plan->qual != NIL || ((const Result *) plan)->resconstantqual != NULL ||
		list_length(plan->targetlist) != 1)
		return false;
	call = (const FuncExpr *) linitial_node(TargetEntry, plan->targetlist)->expr;
	return IsA(call, FuncExpr) && is_own_function(call->funcid) &&
		   !contain_mutable_functions((Node *) call->args);
}

/* The statement reads no table, and in READ COMMITTED the next one gets a new snapshot. */
void
zkl_drop_needless_snapshot(void)
{
	const QueryDesc *query = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;

	if (query == NULL || ActivePortal->name[0] != '\0' || IsolationUsesXactSnapshot() ||
		!ActiveSnapshotSet() || GetActiveSnapshot() != query->snapshot ||
		!is_lone_lock_call(query->plannedstmt))
		return;
	InvalidateCatalogSnapshot();
	if (ThereAreNoPriorRegisteredSnapshots())
		MyProc->xmin = InvalidTransactionId;
}

/*
 * intercept.c
 *	  Swaps each call to an advisory lock function for its stand-in, and refuses those it cannot.
 *
 * The planner's hook does the swapping. Whatever reaches the executor unswapped would lock only
 * locally, so the hook that sees each function's permission check raises an error for it. A process
 * gets these hooks only once it needs them, so "local" costs nothing.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "backend/advisory/intercept.h"
#include "backend/advisory/settings.h"
#include "backend/advisory/stand_ins.h"

static planner_hook_type previous_planner_hook;
static needs_fmgr_hook_type previous_needs_fmgr_hook;
static object_access_hook_type previous_access_hook;

/* After a change to "local", the unlocks must still reach what is held across instances. */
static bool
is_active(void)
{
	return zkl_advisory_reach != ZKL_ADVISORY_LOCAL || zkl_holds_has_advisory_session_locks();
}

static inline bool
is_original(Oid function)
{
	return unlikely(zkl_originals_may_include(function)) && zkl_originals_find(function) != NULL;
}

static void
refuse(Oid function)
{
	zkl_advisory_settings_require_usable();
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("zklock cannot make this call of %s cluster-wide", get_func_name(function)),
			errdetail("The call is not part of a planned query, so it would hold on this instance "
					  "only."),
			errhint("Call pg_advisory functions in a SELECT, or wrap the call in a PL/pgSQL "
					"function."));
}

static void
swap_call(FuncExpr *call)
{
	const ZklOriginal *original = zkl_originals_find(call->funcid);

	call->funcid = zkl_stand_ins_find(original);
	call->funcformat = COERCE_EXPLICIT_CALL;
	call->args = lcons(makeConst(REGPROCEDUREOID, -1, InvalidOid, sizeof(Oid),
								 ObjectIdGetDatum(original->oid), false, true),
					   call->args);
}

static pg_noinline bool swap_in_branch(Node *node);

/* Every statement is walked, so the leaves, which most nodes are, return at once. */
static bool
swap_in(Node *node, void *context)
{
	if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, Param))
		return false;
	return swap_in_branch(node);
}

static bool
swap_in_branch(Node *node)
{
	if (IsA(node, List))
	{
		for (int i = 0; i < ((List *) node)->length; i++)
		{
			Node *item = list_nth((List *) node, i);

			swap_in(item != NULL && IsA(item, TargetEntry) ? (Node *) ((TargetEntry *) item)->expr
														   : item,
					NULL);
		}
		return false;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, swap_in, NULL, 0);
	if (IsA(node, FuncExpr) && is_original(((FuncExpr *) node)->funcid))
		swap_call((FuncExpr *) node);

	/* The planner itself would call it, to estimate rows, with no check of permissions. */
	if (IsA(node, OpExpr) && is_original(((OpExpr *) node)->opfuncid))
		refuse(((OpExpr *) node)->opfuncid);
	if (IsA(node, ScalarArrayOpExpr) && is_original(((ScalarArrayOpExpr *) node)->opfuncid))
		refuse(((ScalarArrayOpExpr *) node)->opfuncid);
	return expression_tree_walker(node, swap_in, NULL);
}

/* For a short statement, most of a full walk goes on the clauses that it lacks. */
static void
swap_in_statement(Query *query)
{
	if (query->commandType != CMD_SELECT || query->cteList || query->setOperations ||
		query->havingQual || query->windowClause || query->limitOffset || query->limitCount ||
		query->jointree == NULL)
	{
		query_tree_walker(query, swap_in, NULL, 0);
		return;
	}
	swap_in((Node *) query->targetList, NULL);
	swap_in(query->jointree->quals, NULL);
	if (query->rtable == NIL)
		return;
	swap_in((Node *) query->jointree->fromlist, NULL);
	range_table_walker(query->rtable, swap_in, NULL, 0);
}

/* The query is the planner's to change. Views, rules and policies have been expanded in it. */
static PlannedStmt *
on_plan(Query *query, const char *text, int cursor_options, ParamListInfo parameters)
{
	if (is_active())
		swap_in_statement(query);
	return (previous_planner_hook ? previous_planner_hook
								  : standard_planner)(query, text, cursor_options, parameters);
}

/* Returns "" for a null. */
static const char *
read_text(HeapTuple function, AttrNumber column)
{
	bool is_null;
	Datum value = SysCacheGetAttr(PROCOID, function, column, &is_null);

	return is_null ? "" : TextDatumGetCString(value);
}

/* A BEGIN ATOMIC or RETURN body is stored as a printed tree, in which functions are numbers. */
static bool
tree_calls_original(const char *tree)
{
	static const char field[] = ":funcid ";

	for (const char *at = strstr(tree, field); at != NULL; at = strstr(at + 1, field))
		if (is_original(atooid(at + strlen(field))))
			return true;
	return false;
}

static bool
body_may_call_original(HeapTuple function)
{
	return strcasestr(read_text(function, Anum_pg_proc_prosrc), "advisory") != NULL ||
		   tree_calls_original(read_text(function, Anum_pg_proc_prosqlbody));
}

/* A LANGUAGE internal function can be a second name for an original. */
static bool
is_alias(HeapTuple function)
{
	return is_original(fmgr_internal_function(read_text(function, Anum_pg_proc_prosrc)));
}

/* Is the function written in that language, and does it pass the test? False unless is_active. */
static pg_noinline bool
is_matching_function(Oid function, Oid language, bool (*test)(HeapTuple function))
{
	HeapTuple row = is_active() ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	bool passes;

	if (!HeapTupleIsValid(row))
		return false;
	passes = ((Form_pg_proc) GETSTRUCT(row))->prolang == language && test(row);
	ReleaseSysCache(row);
	return passes;
}

/*
 * The planner inlines SQL functions after its hook has run, unless this one says true. The function
 * is then planned by itself.
 */
static bool
on_needs_fmgr(Oid function)
{
	return (previous_needs_fmgr_hook != NULL && previous_needs_fmgr_hook(function)) ||
		   (function >= FirstNormalObjectId &&
			is_matching_function(function, SQLlanguageId, body_may_call_original));
}

static void
on_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE &&
		(object < FirstNormalObjectId ? is_original(object) && is_active()
									  : is_matching_function(object, INTERNALlanguageId, is_alias)))
		refuse(object);
	if (previous_access_hook != NULL)
		previous_access_hook(access, class, object, column, argument);
}

void
zkl_intercept_begin(void)
{
	static bool is_installed;

	if (!is_installed)
	{
		previous_planner_hook = planner_hook;
		planner_hook = on_plan;
		previous_needs_fmgr_hook = needs_fmgr_hook;
		needs_fmgr_hook = on_needs_fmgr;
		previous_access_hook = object_access_hook;
		object_access_hook = on_access;
		is_installed = true;
	}
	ResetPlanCache();
}

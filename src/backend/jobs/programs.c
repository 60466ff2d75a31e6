/*
 * programs.c
 *	  Keeps a program that a job starts by COPY from running on once the run has failed.
 *
 * PostgreSQL would only close the program's pipe, and the next attempt could then overlap it. After
 * an error, the backend kills the program. In case the backend is itself killed, a shell stands by
 * during the COPY: if its input ends without a line, it kills the backend's process group.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"

#include "backend/jobs/programs.h"
#include "backend/jobs/runs.h"
#include "shared/children.h"

static ProcessUtility_hook_type previous_utility_hook;
static FILE *guard_shell;

static void
dismiss_shell(void)
{
	(void) fputc('\n', guard_shell);
	(void) pclose(guard_shell);
	guard_shell = NULL;
}

static void
kill_programs(void)
{
	zkl_children_kill(MyProcPid);
	dismiss_shell();
}

/* A FATAL skips PG_CATCH. This comes before the job's lock is released. */
static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT && guard_shell != NULL)
		kill_programs();
}

/* OpenPipeStream would close the pipe at an abort, which the shell takes for the backend's death.
 */
static void
start_shell(void)
{
	char *script =
		psprintf("trap '' HUP INT QUIT TERM; read -r line || kill -s KILL -- -%d", MyProcPid);

	UnregisterXactCallback(on_transaction, NULL);
	RegisterXactCallback(on_transaction, NULL);
	guard_shell = popen(script, "we"); /* NOLINT(cert-env33-c): the script has no user's text */
	if (guard_shell == NULL)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not start a shell to watch the program of a zklock job: %m"),
				errhint("Check the limits on processes and open files."));
	pfree(script);
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	const Node *node = statement->utilityStmt;
	ProcessUtility_hook_type run =
		previous_utility_hook ? previous_utility_hook : standard_ProcessUtility;

	if (!IsA(node, CopyStmt) || !((const CopyStmt *) node)->is_program ||
		!zkl_runs_are_under_way() || guard_shell != NULL)
	{
		run(statement, text, read_only_tree, context, parameters, environment, destination,
			completion);
		return;
	}
	start_shell();
	PG_TRY();
	{
		run(statement, text, read_only_tree, context, parameters, environment, destination,
			completion);
	}
	PG_CATCH();
	{
		kill_programs();
		PG_RE_THROW();
	}
	PG_END_TRY();
	dismiss_shell();
}

void
zkl_programs_install(void)
{
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

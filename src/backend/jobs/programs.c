/*
 * programs.c
 *	  Keeps a program that a job starts by COPY from running on once the run has failed.
 *
 * PostgreSQL would only close the program's pipe, and the next attempt could then overlap it. After
 * an error, the backend kills the program. In case the backend is itself killed, a child of its
 * own, the killer, stands by during the COPY.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"

#include "backend/jobs/programs.h"
#include "backend/jobs/runs.h"
#include "backend/process/slot.h"
#include "shared/children.h"

static ProcessUtility_hook_type previous_utility_hook;
static pid_t killer;

static void
dismiss_killer(void)
{
	kill(killer, SIGKILL);
	while (waitpid(killer, NULL, 0) < 0 && errno == EINTR)
		continue;
	killer = 0;
	zkl_slot->runs_program = false;
}

static void
kill_programs(void)
{
	zkl_children_kill(MyProcPid);
	dismiss_killer();
}

/* A FATAL skips PG_CATCH. This comes before the job's lock is released. */
static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT && killer != 0)
		kill_programs();
}

static _Noreturn void
stand_by(const sigset_t *blocked)
{
	prctl(PR_SET_PDEATHSIG, SIGHUP);
	while (getppid() == MyProcPid)
		sigwaitinfo(blocked, NULL);
	zkl_children_kill(MyProcPid);
	_exit(0);
}

/* The killer blocks all signals, so it never runs one of the backend's handlers. */
static void
start_killer(void)
{
	sigset_t all;
	sigset_t before;
	pid_t child;

	UnregisterXactCallback(on_transaction, NULL);
	RegisterXactCallback(on_transaction, NULL);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	child = fork();
	if (child == 0)
		stand_by(&all);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (child < 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not start a process to watch the program of a zklock job: %m"),
				errhint("Check the limits on processes and memory."));
	killer = child;
	zkl_slot->runs_program = true;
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
		!zkl_runs_are_under_way() || killer != 0)
	{
		run(statement, text, read_only_tree, context, parameters, environment, destination,
			completion);
		return;
	}
	start_killer();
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
	dismiss_killer();
}

void
zkl_programs_install(void)
{
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

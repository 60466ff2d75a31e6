/*
 * functions.c
 *	  The SQL functions that run a job.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/builtins.h"

#include "backend/jobs/claim.h"
#include "backend/jobs/command.h"
#include "backend/jobs/markers.h"
#include "backend/jobs/runs.h"
#include "backend/process/slot.h"

/* Positions of arguments. */
#define ONCE_ORIGIN 2
#define RUN_COMMAND 2
#define RUN_ORIGIN 3
#define RUN_WAIT 6

static void
add_marker(const ZklJobCaller *caller, ZklRecord *record)
{
	zkl_markers_add(zkl_markers_table(caller->function), record, zkl_runs_begun());
}

static ZklClaim
claim_for_transaction(const ZklJobCaller *caller)
{
	ZklRecord record;
	ZklClaim claim = zkl_job_claim(caller, &record);

	if (claim == ZKL_CLAIM_WON)
		add_marker(caller, &record);
	return claim;
}

static Datum
once(FunctionCallInfo fcinfo, bool waits)
{
	ZklJobCaller caller;

	zkl_slot_attach();
	zkl_job_caller_read(&caller, fcinfo, ONCE_ORIGIN);
	caller.waits = waits;
	PG_RETURN_BOOL(claim_for_transaction(&caller) != ZKL_CLAIM_LOST);
}

PG_FUNCTION_INFO_V1(zk_once);
Datum
zk_once(PG_FUNCTION_ARGS)
{
	return once(fcinfo, true);
}

PG_FUNCTION_INFO_V1(zk_try_once);
Datum
zk_try_once(PG_FUNCTION_ARGS)
{
	return once(fcinfo, false);
}

/* The next transaction has begun when this returns, and has no snapshot yet. */
static void
commit(void)
{
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	SPI_commit();
	SPI_start_transaction();
	SPI_finish();
}

/*
 * The first commit frees the wait from the caller's snapshot. The second gives the command a
 * transaction in which nothing has happened yet, as it would have on its own.
 */
static void
run_across_transactions(const ZklJobCaller *caller, const char *command, ZklCommandPlace place)
{
	ZklRecord record;

	commit();
	if (zkl_job_claim(caller, &record) != ZKL_CLAIM_WON)
		return;
	zkl_runs_outlast_transaction();
	PG_TRY();
	{
		commit();
		zkl_command_run(command, place);
	}
	PG_FINALLY();
	{
		/* VACUUM can fail between two transactions, and then no abort would end the run. */
		if (!IsTransactionOrTransactionBlock())
			StartTransactionCommand();
		zkl_runs_rejoin_transaction();
	}
	PG_END_TRY();
	add_marker(caller, &record);

	/*
	 * At the top level the commit is left to PostgreSQL: unlike with SPI_commit, the run then
	 * learns the text of any error in it. The flag keeps a client's pipeline from putting that
	 * commit off.
	 */
	if (place == ZKL_AT_TOP_LEVEL)
		MyXactFlags |= XACT_FLAGS_NEEDIMMEDIATECOMMIT;
	else
		commit();
}

PG_FUNCTION_INFO_V1(zk_run);
Datum
zk_run(PG_FUNCTION_ARGS)
{
	const Node *call = fcinfo->context;
	ZklJobCaller caller;
	const char *command;

	zkl_slot_attach();
	zkl_job_caller_read(&caller, fcinfo, RUN_ORIGIN);
	caller.waits = PG_GETARG_BOOL(RUN_WAIT);
	command = text_to_cstring(PG_GETARG_TEXT_PP(RUN_COMMAND));
	if (call != NULL && IsA(call, CallContext) && !((const CallContext *) call)->atomic &&
		!IsSubTransaction())
		run_across_transactions(
			&caller, command, SPI_inside_nonatomic_context() ? ZKL_IN_PROCEDURE : ZKL_AT_TOP_LEVEL);
	else if (claim_for_transaction(&caller) == ZKL_CLAIM_WON)
		zkl_command_run(command, ZKL_IN_TRANSACTION);
	PG_RETURN_VOID();
}

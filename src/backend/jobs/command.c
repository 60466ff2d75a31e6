/*
 * command.c
 *	  Runs the text that zk_run was given, with the caller's rights and settings.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"

#include "backend/jobs/command.h"

typedef struct Command
{
	const char *text;
	ZklCommandPlace place;
} Command;

/* An error's position counts from the start of the command, which is not what the client sent. */
static void
describe(void *argument)
{
	const Command *command = argument;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(command->text);
	}
	if (command->place != ZKL_AT_TOP_LEVEL &&
		(geterrcode() == ERRCODE_ACTIVE_SQL_TRANSACTION ||
		 geterrcode() == ERRCODE_INVALID_TRANSACTION_TERMINATION))
		errhint(
			"Give zk_run only this one command, and make its CALL the only statement, outside any transaction block.");
}

/* In some minor releases, analyze_requires_snapshot leaves CALL out. */
static bool
needs_analysis(RawStmt *statement)
{
	return analyze_requires_snapshot(statement) || IsA(statement->stmt, CallStmt);
}

/* Two kinds are left to SPI, which refuses transaction control and a COPY with the client. */
static bool
is_plain_utility(RawStmt *statement)
{
	return !needs_analysis(statement) && !IsA(statement->stmt, TransactionStmt) &&
		   !IsA(statement->stmt, CopyStmt);
}

/* VACUUM and its like commit behind SPI's back, so no SPI connection may be open. */
static void
run_as_top_level(const char *text, const RawStmt *statement)
{
	PlannedStmt *plan = makeNode(PlannedStmt);
	MemoryContext caller = CurrentMemoryContext;

	plan->commandType = CMD_UTILITY;
	plan->utilityStmt = statement->stmt;
	plan->stmt_location = statement->stmt_location;
	plan->stmt_len = statement->stmt_len;
	if (PlannedStmtRequiresSnapshot(plan))
		EnsurePortalSnapshotExists();
	ProcessUtility(plan, text, false, PROCESS_UTILITY_TOPLEVEL, NULL, NULL, None_Receiver, NULL);
	MemoryContextSwitchTo(caller);
	CommandCounterIncrement();
}

/*
 * Analysis can call functions, and SPI takes no snapshot for it. None is taken for other
 * statements, since SET TRANSACTION must come before the first.
 */
static void
run_through_spi(const char *command, RawStmt *statement, bool may_commit)
{
	const char *start = command + statement->stmt_location;
	const char *text = statement->stmt_len > 0 ? pnstrdup(start, statement->stmt_len) : start;
	int result;

	if (needs_analysis(statement))
		EnsurePortalSnapshotExists();
	SPI_connect_ext(may_commit ? SPI_OPT_NONATOMIC : 0);
	result = SPI_execute_extended(
		text, &(SPIExecuteOptions){.allow_nonatomic = may_commit, .dest = None_Receiver});
	if (result == SPI_ERROR_TRANSACTION)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the command of a zklock job cannot begin or end a transaction"),
			errhint(
				"It is one transaction already. To commit as it goes, use a procedure or a DO block."));
	if (result == SPI_ERROR_COPY)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the command of a zklock job cannot COPY to or from the client"),
				errhint("Name a file or a PROGRAM."));
	if (result < 0)
		elog(ERROR, "could not run the command of a zklock job: %s",
			 SPI_result_code_string(result));
	SPI_finish();
}

void
zkl_command_run(const char *text, ZklCommandPlace place)
{
	Command command = {text, place};
	ErrorContextCallback context = {
		.previous = error_context_stack, .callback = describe, .arg = &command};
	List *statements;

	error_context_stack = &context;
	statements = raw_parser(text, RAW_PARSE_DEFAULT);
	if (statements == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the command of a zklock job is empty"), errhint("Give an SQL statement."));
	if (list_length(statements) > 1)
		command.place = ZKL_IN_TRANSACTION;
	if (command.place == ZKL_AT_TOP_LEVEL && is_plain_utility(linitial(statements)))
		run_as_top_level(text, linitial(statements));
	else
		for (int i = 0; i < list_length(statements); i++)
			run_through_spi(text, list_nth(statements, i), command.place != ZKL_IN_TRANSACTION);
	error_context_stack = context.previous;
}

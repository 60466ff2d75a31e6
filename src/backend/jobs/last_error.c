/*
 * last_error.c
 *	  Keeps the text of the error that ends a run, whether or not the server logs it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#include "backend/jobs/last_error.h"
#include "core/jobs/job.h"

static char last_error[ZKL_JOB_ERROR_SIZE];
static bool is_from_stack; /* that error may have been caught since */

void
zkl_job_error_note(const ErrorData *error)
{
	int len;
	int room;

	if (error->elevel < ERROR || error->message == NULL)
		return;
	is_from_stack = false;
	len = snprintf(last_error, sizeof(last_error), "%s: ", unpack_sql_state(error->sqlerrcode));
	room = (int) sizeof(last_error) - len - 1;
	strlcpy(last_error + len, error->message,
			pg_mbcliplen(error->message, (int) strlen(error->message), room) + 1);
}

/*
 * An ERROR that nobody caught stays on PostgreSQL's error stack until the abort is over. The only
 * way to learn that the stack is empty is that CopyErrorData throws. So this function keeps that
 * second error from becoming FATAL, and restores the globals that throwing changes.
 */
static void
note_error_on_stack(void)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorContextCallback *context = error_context_stack;
	uint32 interrupt_holdoffs = InterruptHoldoffCount;
	uint32 cancel_holdoffs = QueryCancelHoldoffCount;
	bool is_exiting = proc_exit_inprogress;
	bool exits_on_error = ExitOnAnyError;

	error_context_stack = NULL;
	proc_exit_inprogress = ExitOnAnyError = false;
	PG_TRY();
	{
		ErrorData *error = CopyErrorData();

		zkl_job_error_note(error);
		FreeErrorData(error);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		FlushErrorState();
	}
	PG_END_TRY();
	InterruptHoldoffCount = interrupt_holdoffs;
	QueryCancelHoldoffCount = cancel_holdoffs;
	ExitOnAnyError = exits_on_error;
	proc_exit_inprogress = is_exiting;
	error_context_stack = context;
}

const char *
zkl_job_error_text(const char *otherwise)
{
	if (is_from_stack)
		zkl_job_error_forget();

	/* No hook sees a report that the log leaves out. In log_min_messages, LOG ranks above ERROR. */
	if (last_error[0] == '\0' && (log_min_messages > ERROR || log_min_messages == LOG))
	{
		note_error_on_stack();
		is_from_stack = true;
	}
	return last_error[0] != '\0' ? last_error : otherwise;
}

void
zkl_job_error_forget(void)
{
	last_error[0] = '\0';
	is_from_stack = false;
}

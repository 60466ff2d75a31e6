/*
 * settler.c
 *	  Registers a settler with the postmaster.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shared/jobs/settler.h"
#include "shared/state.h"

BackgroundWorkerHandle *
zkl_settler_start(Oid database)
{
	BackgroundWorker worker = {
		.bgw_name = "zklock settler",
		.bgw_type = "zklock settler",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "zklock",
		.bgw_function_name = "zkl_settler_main",
		.bgw_main_arg = ObjectIdGetDatum(database),
		.bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;

	if (RegisterDynamicBackgroundWorker(&worker, &handle))
		return handle;
	zkl_note_doubt();
	return NULL;
}

/*
 * zklock.c
 *	  Wires the extension into the server.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "backend/advisory/intercept.h"
#include "backend/advisory/settings.h"
#include "backend/jobs/programs.h"
#include "backend/lock/hooks.h"
#include "backend/process/termination.h"
#include "backend/replication/gate.h"
#include "shared/replication/state.h"
#include "shared/settings.h"
#include "shared/state.h"
#include "worker/process.h"
#include "worker/zookeeper/saved_session.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/*
	 * If the library is loaded later, as pg_restore and pg_upgrade may do, each SQL function raises
	 * an error instead.
	 */
	if (!process_shared_preload_libraries_in_progress)
		return;
	zkl_advisory_settings_define(zkl_intercept_begin);
	zkl_settings_define();
	zkl_replication_request();
	zkl_state_request();
	zkl_saved_session_map();
	zkl_termination_install();
	zkl_programs_install();
	zkl_hooks_install();
	zkl_acquire_set_gate(&zkl_replication_gate);
	zkl_process_register("zklock watchdog", "zkl_watchdog_main");
	zkl_process_register("zklock worker", "zkl_worker_main");
}

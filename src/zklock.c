/*
 * zklock.c
 *	  Wires the extension into the server.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "backend/guard.h"
#include "backend/hooks.h"
#include "shared/settings.h"
#include "shared/state.h"
#include "worker/keeper.h"
#include "worker/process.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* Loaded later, as pg_restore and pg_upgrade may do, it refuses each call instead. */
	if (!process_shared_preload_libraries_in_progress)
		return;
	zkl_settings_define();
	zkl_state_request();
	zkl_keeper_map();
	zkl_guard_install();
	zkl_hooks_install();
	zkl_process_register("zklock watchdog", "zkl_watchdog_main");
	zkl_process_register("zklock worker", "zkl_worker_main");
}

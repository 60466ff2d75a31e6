/*
 * process.h
 *	  What the worker and the watchdog have in common as background processes.
 */
#ifndef ZKL_WORKER_PROCESS_H
#define ZKL_WORKER_PROCESS_H

#include "shared/state.h"

extern void zkl_process_register(const char *name, const char *function);
extern void zkl_process_start(ZklProcess *process);

/* Handles pending signals. Exits if somebody other than the postmaster asked for that. */
extern void zkl_process_take_signals(bool *reloaded /* or NULL */);
extern bool zkl_process_is_shutting_down(void);

PGDLLEXPORT void zkl_worker_main(Datum argument);
PGDLLEXPORT void zkl_watchdog_main(Datum argument);

#endif

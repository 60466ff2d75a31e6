/*
 * slow_exit.h
 *	  Logs a holder that was terminated and still runs.
 */
#ifndef ZKL_SLOW_EXIT_H
#define ZKL_SLOW_EXIT_H

/* Logs those that are due. It waits neither for a lock nor for a log that is full. */
extern void zkl_slow_exit_report(int64 now_us);

#endif

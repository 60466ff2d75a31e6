/*
 * slow_exit.h
 *	  Logs a holder that was terminated and still runs.
 */
#ifndef ZKL_WORKER_WATCHDOG_SLOW_EXIT_H
#define ZKL_WORKER_WATCHDOG_SLOW_EXIT_H

/*
 * The watchdog only notices such holders, and the worker logs them, because a write to the log can
 * block.
 */
extern void zkl_slow_exit_notice(void);
extern void zkl_slow_exit_report(int64 now_us);

#endif

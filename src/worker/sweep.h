/*
 * sweep.h
 *	  Finds the lock directories that a crashed instance left behind.
 */
#ifndef ZKL_SWEEP_H
#define ZKL_SWEEP_H

/* For a ready connection. Returns when it must run again. */
extern int64 zkl_sweep_run(int64 now_us);

#endif

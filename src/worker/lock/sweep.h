/*
 * sweep.h
 *	  Finds the lock directories that a crashed instance left behind.
 */
#ifndef ZKL_WORKER_LOCK_SWEEP_H
#define ZKL_WORKER_LOCK_SWEEP_H

/* For a ready connection. Returns when it must run again. */
extern int64 zkl_sweep_work(int64 now_us);

#endif

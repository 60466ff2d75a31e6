/*
 * sweep.h
 *	  Finds the lock directories that a crashed instance left behind.
 */
#ifndef ZKL_WORKER_LOCK_SWEEP_H
#define ZKL_WORKER_LOCK_SWEEP_H

/* Continues the sweep. The connection must be ready. Returns when to call it again. */
extern int64 zkl_sweep_work(int64 now_us);

#endif

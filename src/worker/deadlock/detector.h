/*
 * detector.h
 *	  Looks into long waits: who holds the lock, and whether they are deadlocked.
 */
#ifndef ZKL_WORKER_DEADLOCK_DETECTOR_H
#define ZKL_WORKER_DEADLOCK_DETECTOR_H

/* Returns when it must be called again. Without a connection, it checks this instance alone. */
extern int64 zkl_detector_work(int64 now_us);

#endif

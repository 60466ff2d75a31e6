/*
 * doubts.h
 *	  Has the jobs that are in doubt settled, without anybody asking.
 */
#ifndef ZKL_WORKER_JOBS_DOUBTS_H
#define ZKL_WORKER_JOBS_DOUBTS_H

/* Returns when to call it again. */
extern int64 zkl_doubts_work(int64 now_us);

#endif

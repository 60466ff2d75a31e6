/*
 * pacing.h
 *	  When the next attempt to connect may begin, and how long it may be silent.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_PACING_H
#define ZKL_WORKER_ZOOKEEPER_PACING_H

extern int64 zkl_pacing_next_attempt_us(int servers);

/* For an attempt that begins now. Each sign of life from the server starts this anew. */
extern int64 zkl_pacing_patience_us(int64 now_us);

#endif

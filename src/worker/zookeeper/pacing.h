/*
 * pacing.h
 *	  When the next attempt to connect may begin, and how long it may be silent.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_PACING_H
#define ZKL_WORKER_ZOOKEEPER_PACING_H

extern int64 zkl_pacing_next_attempt_us(int servers);

/*
 * How long an attempt that begins now may be silent. Each sign of life from the server restarts
 * that time.
 */
extern int64 zkl_pacing_patience_us(int64 now_us);

#endif

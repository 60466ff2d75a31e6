/*
 * pacing.h
 *	  When the next attempt to connect may begin, and how long it may be silent.
 */
#ifndef ZKL_PACING_H
#define ZKL_PACING_H

/* The trouble since a connection last lasted. It starts zeroed. */
typedef struct ZklTrouble
{
	int64 began_us; /* 0 while there is none */
	int64 failed_us;
	int failures;	 /* lost connections included */
	int timeouts;	 /* since a connection was last ready */
	int short_lives; /* connections that were ready, and did not last */
} ZklTrouble;

extern int64 zkl_pacing_next_attempt_us(const ZklTrouble *trouble, int servers);

/* For an attempt that begins now. Each sign of life from the server starts this anew. */
extern int64 zkl_pacing_patience_us(const ZklTrouble *trouble, int64 now_us);

#endif

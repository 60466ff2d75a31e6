/*
 * progress.h
 *	  Samples how far a source has been applied.
 */
#ifndef ZKL_BACKEND_REPLICATION_PROGRESS_H
#define ZKL_BACKEND_REPLICATION_PROGRESS_H

#include "backend/replication/sources.h"

/* On a standby, how far the WAL has been received; else 0. */
extern uint64 zkl_progress_received(void);

/* "received" is what the function above gave when the wait began. */
extern ZklFeed zkl_progress_sample(ZklSource *source, uint64 received);

/* Has the source's apply worker report to its publisher at once. */
extern void zkl_progress_hasten(ZklSource *source);

#endif

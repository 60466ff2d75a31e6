/*
 * progress.h
 *	  Samples how far a source has been applied.
 */
#ifndef ZKL_BACKEND_REPLICATION_PROGRESS_H
#define ZKL_BACKEND_REPLICATION_PROGRESS_H

#include "backend/replication/sources.h"

/* On a standby, what it has to replay to be drained. */
typedef struct ZklDrain
{
	uint64 received;
	uint64 starved_at; /* where recovery was last seen to lack WAL */
	int64 starved_since_us;
} ZklDrain;

extern ZklDrain zkl_progress_begin_drain(void);
extern ZklFeed zkl_progress_sample(ZklSource *source, ZklDrain *drain);

/* Has the source's apply worker report to its publisher at once, where that is of use. */
extern void zkl_progress_hasten(ZklSource *source);

#endif

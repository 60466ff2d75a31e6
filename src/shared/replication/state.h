/*
 * state.h
 *	  What the wait for replication keeps in shared memory.
 */
#ifndef ZKL_SHARED_REPLICATION_STATE_H
#define ZKL_SHARED_REPLICATION_STATE_H

#include "datatype/timestamp.h"

#include "core/replication/upstreams.h"
#include "shared/state.h"

#define ZKL_POSITION_REFUSED                                                                       \
	"ZooKeeper refuses zklock's position, so replicas do not wait for this instance's commits"
#define ZKL_POSITION_REFUSED_HINT                                                                  \
	"Look for an ACL or a quota on the znode \"instances\" under the root."

typedef struct ZklReplication
{
	TimestampTz started_at; /* of this instance, or of its restart after a crash */

	/* The worker's: its position has been raised to the end of the WAL that it started with. */
	bool covers_earlier_commits;
	_Atomic bool is_position_refused; /* the worker's */

	/*
	 * Written by any waiter: the last one ran out of patience, so the next need not keep its grant
	 * as long.
	 */
	_Atomic bool is_stalled;

	ZklUpstreams upstreams; /* under the status lock */
} ZklReplication;

extern ZklReplication *zkl_replication;

extern void zkl_replication_request(void);

/* Progress is polled for, less often as the wait ages, so that the delay is a small share of it. */
static inline int64
zkl_replication_poll_gap_us(int64 age_us, int64 longest_us)
{
	return Min(Max(age_us / 64, ZKL_MS), longest_us);
}

#endif

/*
 * wait_graph.h
 *	  Finds the deadlock cycles in a cluster snapshot.
 */
#ifndef ZKL_CORE_DEADLOCK_WAIT_GRAPH_H
#define ZKL_CORE_DEADLOCK_WAIT_GRAPH_H

#include "core/peers/cluster_snapshot.h"

/* A backend that waits: for a zklock lock, or else for one of PostgreSQL's. */
typedef struct ZklWaiter
{
	const ZklInstance *instance;
	int pid;
	const ZklEntry *entry;

	/* The first of this backend's entries in postgres_waits. */
	const ZklPostgresWait *postgres_wait;

	/* The state of the search. */
	int cursor;
	int depth; /* on the path, or -1 */
	int place; /* in the cycle, or -1 */
	bool is_done;
} ZklWaiter;

typedef struct ZklWaitGraph
{
	const ZklClusterSnapshot *cluster;
	ZklWaiter *waiters;
	int waiter_count;
	int next_start;
	int64_t steps_left;
	ZklWaiter **path;
	ZklWaiter **cycle; /* the victim first; each waits for the next, and the last for the victim */
	int cycle_len;
} ZklWaitGraph;

/*
 * The cluster snapshot must be sorted. Its cycles are proven only if it has also been through
 * zkl_cluster_snapshot_confirm.
 */
extern size_t zkl_deadlock_size(const ZklClusterSnapshot *cluster);
extern void zkl_deadlock_init(ZklWaitGraph *graph, const ZklClusterSnapshot *cluster, void *memory);

/*
 * Finds a cycle that the victims so far leave unbroken. Equal cluster snapshots give equal victims,
 * whichever instance took them.
 */
extern bool zkl_deadlock_next(ZklWaitGraph *graph);

#endif

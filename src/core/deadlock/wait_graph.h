/*
 * wait_graph.h
 *	  The wait graph of a survey, and its cycles.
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
	const ZklPostgresWait *postgres_wait; /* the first of its run */

	/* The search's. */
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
	ZklWaiter **cycle; /* each waits for the next, and the last for the first: the victim */
	int cycle_len;
} ZklWaitGraph;

/* The survey is sorted. Only one that is also confirmed proves its cycles. */
extern size_t zkl_deadlock_size(const ZklClusterSnapshot *cluster);
extern void zkl_deadlock_init(ZklWaitGraph *graph, const ZklClusterSnapshot *cluster, void *memory);

/*
 * Finds a cycle that the victims so far leave unbroken. Equal surveys give equal victims, whoever
 * took them.
 */
extern bool zkl_deadlock_next(ZklWaitGraph *graph);

#endif

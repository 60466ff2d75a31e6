/*
 * wait_graph.c
 *	  Searches the wait graph depth first, and picks each cycle's victim.
 *
 * A cycle is first shortened until no edge skips a part of it. Otherwise the victim could be a
 * backend that merely queues within a deadlock, and failing it would not end the deadlock. The
 * victim is then the cycle's youngest zklock waiter. A cycle with no zklock waiter is PostgreSQL's
 * to break. A wait for a semaphore is not an edge, since any one holder can end that wait.
 */
#include <stdlib.h>

#include "core/deadlock/wait_graph.h"

/* Keeps the worker responsive, whatever a cluster snapshot holds. */
#define MAX_STEPS 4000000

static int
compare_waiters(const void *left, const void *right)
{
	const ZklWaiter *a = left;
	const ZklWaiter *b = right;

	if (a->instance->session != b->instance->session)
		return a->instance->session < b->instance->session ? -1 : 1;
	return a->pid - b->pid;
}

static size_t
most_waiters(const ZklClusterSnapshot *cluster)
{
	return (size_t) cluster->entry_count + cluster->postgres_wait_count;
}

size_t
zkl_deadlock_size(const ZklClusterSnapshot *cluster)
{
	return most_waiters(cluster) * (sizeof(ZklWaiter) + 2 * sizeof(ZklWaiter *));
}

static void
add_waiter(ZklWaitGraph *graph, ZklWaiter waiter)
{
	waiter.depth = waiter.place = -1;
	graph->waiters[graph->waiter_count++] = waiter;
}

void
zkl_deadlock_init(ZklWaitGraph *graph, const ZklClusterSnapshot *cluster, void *memory)
{
	*graph = (ZklWaitGraph){.cluster = cluster, .waiters = memory, .steps_left = MAX_STEPS};
	graph->path = (ZklWaiter **) (graph->waiters + most_waiters(cluster));
	graph->cycle = graph->path + most_waiters(cluster);
	for (int i = 0; i < cluster->entry_count; i++)
	{
		const ZklEntry *entry = &cluster->entries[i];

		if (entry->sleeps && entry->mode != ZKL_PERMIT && entry->sequence != ZKL_UNPLACED)
			add_waiter(graph, (ZklWaiter){.instance = entry->instance,
										  .pid = entry->backend.pid,
										  .entry = entry});
	}
	for (int i = 0; i < cluster->postgres_wait_count; i++)
	{
		const ZklPostgresWait *wait = &cluster->postgres_waits[i];

		if (i == 0 || wait[-1].instance != wait->instance || wait[-1].pid != wait->pid)
			add_waiter(
				graph,
				(ZklWaiter){.instance = wait->instance, .pid = wait->pid, .postgres_wait = wait});
	}
	qsort(graph->waiters, graph->waiter_count, sizeof(ZklWaiter), compare_waiters);
}

/* Sets the instance and pid of the next backend that the waiter waits for, if there is one. */
static bool
next_edge(const ZklClusterSnapshot *cluster, const ZklWaiter *waiter, int *cursor,
		  ZklWaiter *blocker)
{
	const ZklPostgresWait *wait;

	if (waiter->entry != NULL)
	{
		const ZklEntry *entry = zkl_cluster_snapshot_next_blocker(cluster, waiter->entry, cursor);

		if (entry != NULL)
			*blocker = (ZklWaiter){.instance = entry->instance, .pid = entry->backend.pid};
		return entry != NULL;
	}
	wait = waiter->postgres_wait + *cursor;
	if (wait == cluster->postgres_waits + cluster->postgres_wait_count ||
		wait->instance != waiter->instance || wait->pid != waiter->pid)
		return false;
	++*cursor;
	*blocker = (ZklWaiter){.instance = wait->instance, .pid = wait->blocker};
	return true;
}

/* The next backend that the waiter waits for, and that may still be in a cycle. */
static ZklWaiter *
next_blocker(ZklWaitGraph *graph, const ZklWaiter *waiter, int *cursor)
{
	ZklWaiter key;

	while (graph->steps_left-- > 0 && next_edge(graph->cluster, waiter, cursor, &key))
	{
		ZklWaiter *blocker =
			bsearch(&key, graph->waiters, graph->waiter_count, sizeof(ZklWaiter), compare_waiters);

		if (blocker != NULL && blocker != waiter && !blocker->is_done)
			return blocker;
	}
	return NULL;
}

/*
 * Sets the cycle to len waiters of the ring, starting at first and wrapping around. The ring must
 * not be graph->cycle itself.
 */
static void
set_cycle(ZklWaitGraph *graph, ZklWaiter *const *ring, int ring_len, int first, int len)
{
	for (int i = 0; i < graph->cycle_len; i++)
		graph->cycle[i]->place = -1;
	graph->cycle_len = len;
	for (int i = 0; i < len; i++)
	{
		graph->cycle[i] = ring[first + i < ring_len ? first + i : first + i - ring_len];
		graph->cycle[i]->place = i;
	}
}

static void
keep_part_of_cycle(ZklWaitGraph *graph, int first, int len)
{
	memcpy(graph->path, graph->cycle, graph->cycle_len * sizeof(ZklWaiter *));
	set_cycle(graph, graph->path, graph->cycle_len, first, len);
}

static bool
find_cycle_from(ZklWaitGraph *graph, ZklWaiter *start)
{
	ZklWaiter *next = start;
	int depth = 0;

	while (next != NULL ? next->depth < 0 : depth > 1)
	{
		if (next != NULL)
		{
			next->cursor = 0;
			next->depth = depth;
			graph->path[depth++] = next;
		}
		else
			graph->path[--depth]->is_done = true;
		next = next_blocker(graph, graph->path[depth - 1], &graph->path[depth - 1]->cursor);
	}
	if (next != NULL)
		set_cycle(graph, graph->path, depth, next->depth, depth - next->depth);
	else
		start->is_done = true;
	while (depth > 0)
		graph->path[--depth]->depth = -1;
	return next != NULL;
}

static bool
take_short_cut(ZklWaitGraph *graph)
{
	int len = graph->cycle_len;
	int shortest = len;
	int first = 0;

	for (int i = 0; i < len; i++)
	{
		const ZklWaiter *blocker;
		int cursor = 0;

		while ((blocker = next_blocker(graph, graph->cycle[i], &cursor)) != NULL)
		{
			int cut_len = (i - blocker->place + len) % len + 1;

			if (blocker->place >= 0 && cut_len < shortest)
			{
				shortest = cut_len;
				first = blocker->place;
			}
		}
	}
	keep_part_of_cycle(graph, first, shortest);
	return shortest < len;
}

static bool
is_better_victim(const ZklWaiter *a, const ZklWaiter *b)
{
	if ((a->entry == NULL) != (b->entry == NULL))
		return a->entry != NULL;
	if (a->entry != NULL && a->entry->since != b->entry->since)
		return a->entry->since > b->entry->since;
	return compare_waiters(a, b) > 0;
}

bool
zkl_deadlock_next(ZklWaitGraph *graph)
{
	while (graph->next_start < graph->waiter_count)
	{
		ZklWaiter *start = &graph->waiters[graph->next_start];
		ZklWaiter *victim;

		if (start->is_done || !find_cycle_from(graph, start))
		{
			graph->next_start++;
			continue;
		}
		while (take_short_cut(graph))
			;
		victim = graph->cycle[0];
		for (int i = 1; i < graph->cycle_len; i++)
			if (is_better_victim(graph->cycle[i], victim))
				victim = graph->cycle[i];
		keep_part_of_cycle(graph, victim->place, graph->cycle_len);
		victim->is_done = true;
		if (victim->entry != NULL)
			return true;
	}
	return false;
}

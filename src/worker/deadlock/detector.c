/*
 * detector.c
 *	  Decides when to ask the peers for their waits, and acts on the cycles found.
 *
 * A cycle is closed by a new wait, so each wait is looked into once, when it is deadlock_timeout
 * old. Later checks back off: they only catch what an outage hid or changed.
 *
 * A wait can close a cycle only if somebody waits behind the waiter, and this instance knows that
 * without asking: the waiter holds a zklock lock with a queue behind it, or a PostgreSQL lock that
 * is awaited. Whoever merely queues behind the waiter came later, and gets a check of its own.
 *
 * An instance fails only its own backends, and only on the evidence of two cluster snapshots that
 * it took itself. All instances pick the same victim, so they need no lock between them: an
 * instance that sees a victim elsewhere asks the victim's instance to check.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/deadlock/wait_graph.h"
#include "shared/requests.h"
#include "shared/state.h"
#include "worker/deadlock/detector.h"
#include "worker/deadlock/postgres_waits.h"
#include "worker/deadlock/wait_reports.h"
#include "worker/peers/holder_lookup.h"
#include "worker/peers/peers.h"
#include "worker/peers/queries.h"

#define SHORTEST_GAP_US (5 * ZKL_MS)
#define LONGEST_GAP_US (250 * ZKL_MS)
#define LONGEST_BACK_OFF_US (60 * ZKL_SECOND)

static MemoryContext snapshots;
static ZklClusterSnapshot first_snapshot;
static bool is_checking;
static int64 not_before_us;
static int64 back_off_us;
static int64 recheck_us = ZKL_NEVER;
static int64 scan_us;
static uint64 seen_changes;

static int64
timeout_us(void)
{
	return DeadlockTimeout * ZKL_MS;
}

static void *
allocate(Size size)
{
	return MemoryContextAllocExtended(snapshots, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
}

static void
ask_for_waits(ZklCallback callback)
{
	zkl_query_start(&(ZklQuestion){.topic = ZKL_ASK_WAITS}, callback, NULL);
}

static bool
read_cluster(const ZklReply *reply, ZklClusterSnapshot *cluster)
{
	char *data = allocate(reply->data_len);
	void *memory = allocate(zkl_cluster_snapshot_size((ZklText){reply->data, reply->data_len}));

	if (data == NULL || memory == NULL)
		return false;
	memcpy(data, reply->data, reply->data_len);
	zkl_cluster_snapshot_read(cluster, (ZklText){data, reply->data_len}, memory);
	zkl_cluster_snapshot_sort(cluster);
	return true;
}

/*
 * Returns whether a victim is on this instance. Such a victim is told only if the cycle is proven;
 * a peer with a victim is asked to check for itself.
 */
static bool
judge(const ZklClusterSnapshot *cluster, bool is_proven)
{
	void *memory = allocate(zkl_deadlock_size(cluster));
	bool *is_asked = allocate(cluster->instance_count * sizeof(bool));
	bool has_victim = false;
	ZklWaitGraph graph;

	if (memory == NULL || is_asked == NULL)
		return false;
	memset(is_asked, 0, cluster->instance_count * sizeof(bool));
	zkl_deadlock_init(&graph, cluster, memory);
	while (zkl_deadlock_next(&graph))
	{
		const ZklInstance *instance = graph.cycle[0]->instance;
		ptrdiff_t index = instance - cluster->instances;

		if (index == 0 && is_proven)
			zkl_wait_reports_deadlock(&graph);
		else if (index > 0 && !is_asked[index])
			zkl_query_start(
				&(ZklQuestion){.topic = ZKL_ASK_TO_DETECT, .session = instance->session}, NULL,
				NULL);
		is_asked[index] = true;
		has_victim |= index == 0;
	}
	return has_victim;
}

static void
end_check(void)
{
	is_checking = false;
	not_before_us = zkl_now_us() + Min(Max(timeout_us() / 4, SHORTEST_GAP_US), LONGEST_GAP_US);
	MemoryContextReset(snapshots);
}

static void
on_second_snapshot(const ZklReply *reply, void *argument)
{
	ZklClusterSnapshot cluster;

	if (read_cluster(reply, &cluster))
	{
		zkl_cluster_snapshot_confirm(&cluster, &first_snapshot);
		judge(&cluster, true);
	}
	end_check();
}

static void
on_first_snapshot(const ZklReply *reply, void *argument)
{
	if (read_cluster(reply, &first_snapshot) && judge(&first_snapshot, false))
		ask_for_waits(on_second_snapshot);
	else
		end_check();
}

/*
 * PostgreSQL does not announce its lock waits, so they are polled. They matter only while this
 * instance has a ticket.
 */
static int64
scan_postgres_waits(int64 now_us)
{
	static TimestampTz checked_until;
	const ZklTable *table = zkl_shared->table;
	TimestampTz ripe;
	TimestampTz first;

	if (table->ticket_pool.used == 0)
		return ZKL_NEVER;
	if (now_us < scan_us)
		return scan_us;
	ripe = GetCurrentTimestamp() - timeout_us();
	if (zkl_postgres_waits_first_after(checked_until) <= ripe)
		zkl_shared->has_long_wait = true;
	checked_until = ripe;
	first = zkl_postgres_waits_first_after(ripe);
	scan_us = now_us + Max(Min(first, ripe + timeout_us()) - ripe, SHORTEST_GAP_US);
	return scan_us;
}

static bool
has_waiters(void)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].activity.waits_for != 0)
			return true;
	return false;
}

/*
 * Returns whether a cluster snapshot is needed. Every cycle through this instance has a zklock
 * waiter here.
 */
static bool
look_locally(int64 now_us)
{
	bool is_new = atomic_exchange(&zkl_shared->wants_detection, false);
	bool has_long_wait = atomic_exchange(&zkl_shared->has_long_wait, false);

	if (!has_waiters())
	{
		recheck_us = ZKL_NEVER;
		return false;
	}
	is_new = is_new || (has_long_wait && zkl_postgres_waits_lead_to_zklock());
	if (!is_new && recheck_us > now_us)
		return false;
	back_off_us = is_new ? timeout_us() : Min(2 * back_off_us, LONGEST_BACK_OFF_US);
	recheck_us = now_us + Max(back_off_us, timeout_us());
	return is_new || zkl_requests_has_contended_hold(NULL) || zkl_postgres_waits_lead_to_zklock();
}

static void
begin_check(int64 now_us)
{
	if (snapshots == NULL)
		snapshots = AllocSetContextCreate(TopMemoryContext, "zklock deadlock search",
										  ALLOCSET_DEFAULT_SIZES);
	if (!look_locally(now_us))
	{
		/* The local check is costly too, if the lock manager has many waits. */
		not_before_us =
			zkl_now_us() + Min(10 * (zkl_now_us() - now_us), LONGEST_GAP_US) + SHORTEST_GAP_US;
		return;
	}
	is_checking = true;
	zkl_count(zkl_shared->counters, ZKL_COUNT_DEADLOCK_CHECKS, 1);
	ask_for_waits(on_first_snapshot);
}

/* A new connection, worker or peer may bring a cycle into view. */
static void
notice_peers(int64 now_us)
{
	if (seen_changes == zkl_peers.changes)
		return;
	seen_changes = zkl_peers.changes;
	if (zkl_shared->table->request_pool.used == 0)
		return;
	back_off_us = timeout_us();
	recheck_us = zkl_earlier(recheck_us, now_us + timeout_us());
}

int64
zkl_detector_work(int64 now_us)
{
	int64 wake_us = scan_postgres_waits(now_us);
	int64 due_us;

	if (zkl_holder_lookup_work(now_us))
		wake_us = now_us;
	notice_peers(now_us);
	if (is_checking)
		return wake_us;
	due_us = zkl_shared->wants_detection || zkl_shared->has_long_wait ? now_us : recheck_us;
	due_us = zkl_later(due_us, not_before_us);
	if (due_us <= now_us)
		begin_check(now_us);
	return zkl_earlier(wake_us, due_us);
}

/*
 * table.h
 *	  The state of one instance: its locks, their tickets and the requests on those.
 *
 * The caller holds one lock that guards everything here. Fields marked _Atomic are written under
 * that lock too, unless they say otherwise, and may be read without it.
 */
#ifndef ZKL_CORE_LOCK_TABLE_H
#define ZKL_CORE_LOCK_TABLE_H

#include "core/lock/lease.h"
#include "core/lock/lock.h"
#include "core/lock/pool.h"
#include "core/lock/recent.h"
#include "core/lock/wandering.h"

/*
 * ZooKeeper logs all of a session's ephemeral paths in one record when the session ends, and cannot
 * load a log with too large a record. We allow 900 kB, of which 1 kB is left for the instance's own
 * registration.
 */
#define ZKL_PATH_BUDGET 899000

struct ZklTable
{
	ZklLease lease;
	_Atomic bool connected; /* the session is in working order */
	uint64_t session;
	int chroot_len;

	ZklPool lock_pool;
	ZklPool ticket_pool;
	ZklPool request_pool;
	ZklLock **buckets;
	uint32_t bucket_mask;
	ZklLink locks;

	ZklLock **timers; /* a heap by due_us */
	int timer_count;
	int64_t worker_wakes_us; /* the worker needs waking only for what is due sooner */
	int expected_tickets;	 /* the next batch waits a moment for this many more */
	ZklLink stalled;		 /* locks whose grants wait for zkl_lease_grant_epoch */
	ZklLink riding;			 /* locks with a delete that waits to ride in another batch */
	ZklLink resting;		 /* locks with no ticket, oldest first */
	int resting_count;
	bool hurried; /* room is short, or the instance is stopping: end every rest */

	ZklLink idle; /* live tickets with no request, the least recently used first */
	int idle_count;
	ZklRecent recent;
	ZklWandering wandering;

	int path_bytes; /* of all tickets */
	int idle_path_bytes;
	int busy_path_bytes; /* of the tickets that have requests */
	uint64_t next_id;	 /* for serials and requests */
	uint64_t next_call;
};

/* "spare" is how many locks and tickets may idle, die or rest beyond max_requests. */
extern size_t zkl_table_size(int max_requests, int spare);
extern ZklTable *zkl_table_init(void *memory, int max_requests, int spare);

extern ZklLock *zkl_table_find(const ZklTable *table, const ZklKey *key);
extern ZklLock *zkl_table_add(ZklTable *table, const ZklKey *key, int directory_len);
extern void zkl_table_remove(ZklTable *table, ZklLock *lock);

#endif

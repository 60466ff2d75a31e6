/*
 * cluster_snapshot.h
 *	  The snapshots of instances, and the cluster snapshot that joins them.
 */
#ifndef ZKL_CORE_PEERS_CLUSTER_SNAPSHOT_H
#define ZKL_CORE_PEERS_CLUSTER_SNAPSHOT_H

#include "core/format/counters.h"
#include "core/format/frame.h"
#include "core/format/node.h"

/* The sequence number of a request whose ticket has no node. */
#define ZKL_UNPLACED INT64_MAX

typedef struct ZklInstance
{
	uint64_t session;
	bool answered;
	ZklText name;
	ZklText release; /* of its library; release 1.0 does not send this */
	uint64_t counters[ZKL_COUNTERS];
} ZklInstance;

typedef struct ZklBackend
{
	int pid;
	uint32_t role; /* means something on its own instance only */
	ZklText user;
	ZklText database;
	ZklText application;
} ZklBackend;

/* One backend's hold or wait; or, with a pid of 0, a bare ticket. */
typedef struct ZklEntry
{
	ZklText root;
	ZklText name;
	const ZklInstance *instance;
	ZklBackend backend;
	ZklText ticket;
	ZklText upstream; /* for a wait outside the queue: the instance whose commits it lacks */
	uint64_t id;
	int64_t sequence;
	int64_t since;		   /* microseconds from 2000-01-01 UTC, by its instance's clock */
	int64_t terminated_at; /* likewise: when its backend was told to exit, or 0 */
	ZklMode mode;
	int permits;
	bool granted;
	bool sleeps;		/* its backend waits for it now, so "since" will not change */
	bool alone;			/* its instance knows that no other session has a node in the directory */
	uint32_t counts[2]; /* holds of session and transaction scope; a waiter has 1 in its scope */

	/* Set by zkl_cluster_snapshot_sort: indexes into the cluster snapshot's entries. */
	int head;
	int first_waiter;
	int first_exclusive_waiter; /* ahead of this entry, or -1 */
} ZklEntry;

/* A backend waits for one of PostgreSQL's own locks, behind another backend. */
typedef struct ZklPostgresWait
{
	const ZklInstance *instance;
	int pid;
	int blocker;
	int64_t since; /* tells one wait of this backend from the next */
	ZklText what;
} ZklPostgresWait;

typedef struct ZklClusterSnapshot
{
	ZklInstance *instances; /* the asker comes first */
	int instance_count;
	ZklEntry *entries;
	int entry_count;
	ZklPostgresWait *postgres_waits;
	int postgres_wait_count;
} ZklClusterSnapshot;

/*
 * A snapshot begins with its instance's frame. A lock frame or a backend frame applies to all the
 * entries that follow, until the next frame of its kind.
 */
extern ZklFrame zkl_snapshot_instance_frame(const ZklInstance *instance);
extern ZklFrame zkl_snapshot_lock_frame(const ZklEntry *entry);
extern ZklFrame zkl_snapshot_backend_frame(const ZklBackend *backend);
extern ZklFrame zkl_snapshot_entry_frame(const ZklEntry *entry);
extern ZklFrame zkl_snapshot_postgres_wait_frame(const ZklPostgresWait *wait);

/* Is it one well-formed snapshot, of this session? */
extern bool zkl_snapshot_is_valid(ZklText data, uint64_t session);

/*
 * Reads concatenated snapshots, stopping at any damage. The cluster snapshot points into the data
 * and the memory, whose size the first function gives.
 */
extern size_t zkl_cluster_snapshot_size(ZklText data);
extern void zkl_cluster_snapshot_read(ZklClusterSnapshot *cluster, ZklText data, void *memory);

/* Sorts by lock; within a lock, the holders come first and then the waiters in queue order. */
extern void zkl_cluster_snapshot_sort(ZklClusterSnapshot *cluster);

/* The first entry of a lock in a sorted cluster snapshot, or NULL. */
extern const ZklEntry *zkl_cluster_snapshot_find_head(const ZklClusterSnapshot *cluster,
													  ZklText root, ZklText name);

/*
 * Reduces a cluster snapshot to what an earlier one has too. Both must be sorted, and the earlier
 * must have been complete before the later was begun. No id is ever reused, so all that remains was
 * true at one moment.
 */
extern void zkl_cluster_snapshot_confirm(ZklClusterSnapshot *cluster,
										 const ZklClusterSnapshot *earlier);

/*
 * Steps through the holders that keep a waiter waiting, and then the first exclusive waiter ahead
 * of it. The other waiters ahead can be left out, since they wait for nothing more than these do.
 * The cursor starts at 0.
 */
extern const ZklEntry *zkl_cluster_snapshot_next_blocker(const ZklClusterSnapshot *cluster,
														 const ZklEntry *waiter, int *cursor);

#endif

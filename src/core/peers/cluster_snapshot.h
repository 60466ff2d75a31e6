/*
 * cluster_snapshot.h
 *	  Snapshots of instances, and the queues that they add up to.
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
	ZklText release; /* of its library; 1.0 does not say */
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
	uint64_t id;
	int64_t sequence;
	int64_t since;		   /* microseconds from 2000-01-01 UTC, by its instance's clock */
	int64_t terminated_at; /* likewise: when its backend was told to exit, or 0 */
	ZklMode mode;
	int permits;
	bool granted;
	bool sleeps;		/* it is its backend's wait, and since will not change */
	bool alone;			/* its instance knows that no other session has a node in the directory */
	uint32_t counts[2]; /* of the session and the transaction; a waiter has 1 for its scope */

	/* Set by zkl_cluster_snapshot_sort: places in the survey's entries. */
	int head;
	int first_waiter;
	int first_exclusive_waiter; /* ahead of this entry, or -1 */
} ZklEntry;

/* A backend waits for one of PostgreSQL's own locks, behind another. */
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

/* A snapshot is an instance's frame, and then the rest. Lock and backend hold until replaced. */
extern ZklFrame zkl_snapshot_instance_frame(const ZklInstance *instance);
extern ZklFrame zkl_snapshot_lock_frame(const ZklEntry *entry);
extern ZklFrame zkl_snapshot_backend_frame(const ZklBackend *backend);
extern ZklFrame zkl_snapshot_entry_frame(const ZklEntry *entry);
extern ZklFrame zkl_snapshot_postgres_wait_frame(const ZklPostgresWait *wait);

/* Is it one well-formed snapshot, of this session? */
extern bool zkl_snapshot_is_valid(ZklText data, uint64_t session);

/* Reads snapshots, end to end, up to any damage. The survey points into data and memory. */
extern size_t zkl_cluster_snapshot_size(ZklText data);
extern void zkl_cluster_snapshot_read(ZklClusterSnapshot *cluster, ZklText data, void *memory);

/* By lock; within one, the holders and then the waiters in their order. */
extern void zkl_cluster_snapshot_sort(ZklClusterSnapshot *cluster);

/* The first entry of a lock in a sorted survey, or NULL. */
extern const ZklEntry *zkl_cluster_snapshot_find_head(const ZklClusterSnapshot *cluster,
													  ZklText root, ZklText name);

/*
 * Of two sorted surveys, the second begun after the first was complete, leaves in the second what
 * both have. No id is ever reused, so all of that was true at one moment.
 */
extern void zkl_cluster_snapshot_confirm(ZklClusterSnapshot *cluster,
										 const ZklClusterSnapshot *earlier);

/*
 * Steps through the holders that keep a waiter waiting, and then the first exclusive waiter ahead
 * of it. The others ahead wait for no more than these do. The cursor starts at 0.
 */
extern const ZklEntry *zkl_cluster_snapshot_next_blocker(const ZklClusterSnapshot *cluster,
														 const ZklEntry *waiter, int *cursor);

#endif

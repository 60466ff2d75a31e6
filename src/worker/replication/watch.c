/*
 * watch.c
 *	  Lists and reads the position znodes, and wakes the backends that wait for them.
 *
 * The directory is always watched, and each new position is read once, so that an upstream is known
 * before it vanishes. Otherwise a position is read only for a waiter.
 */
#include "postgres.h"

#include "shared/replication/state.h"
#include "shared/settings.h"
#include "worker/peers/peers.h"
#include "worker/replication/watch.h"
#include "worker/zookeeper/connection.h"

static uint64 watched_connection; /* 0 for none */
static char watched_root[ZKL_ROOT_MAX + 1];
static uint64 seen_peer_changes;
static bool needs_listing;
static bool has_new_upstreams;

static ZklUpstreams *
lock_upstreams(void)
{
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	return &zkl_replication->upstreams;
}

static void
unlock_and_wake(void)
{
	LWLockRelease(zkl_shared->status_lock);
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].activity.replication.is_waiting)
			SetLatch(zkl_shared->slots[i].latch);
}

static void
on_directory_changed(const char *path, bool deleted)
{
	zkl_upstreams_changed(lock_upstreams(), 0);
	LWLockRelease(zkl_shared->status_lock);
	needs_listing = true;
}

static void
on_position_changed(const char *path, bool deleted)
{
	zkl_upstreams_changed(lock_upstreams(), zkl_position_parse_node(strrchr(path, '/') + 1));
	unlock_and_wake();
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	zkl_upstreams_listed(lock_upstreams(), reply, zkl_shared->table->session);
	unlock_and_wake();
	has_new_upstreams = true;
}

static void
on_read(const ZklReply *reply, void *session)
{
	zkl_upstreams_read(lock_upstreams(), *(uint64 *) session, reply);
	unlock_and_wake();
	pfree(session);
}

static void
list(void)
{
	static const ZklWatcher watcher = {on_directory_changed};
	bool is_due = zkl_upstreams_start_listing(lock_upstreams());

	LWLockRelease(zkl_shared->status_lock);
	needs_listing = false;
	if (is_due)
		zkl_peers_send_under(watched_root, ZKL_VERB_LIST, ZKL_INSTANCES_DIRECTORY, NULL, &watcher,
							 on_listed, NULL);
}

static void
read_positions(bool is_wanted)
{
	static const ZklWatcher watcher = {on_position_changed};

	has_new_upstreams = false;
	for (;;)
	{
		uint64 session = zkl_upstreams_start_read(lock_upstreams(), is_wanted);
		char node[ZKL_POSITION_NODE_SIZE];

		LWLockRelease(zkl_shared->status_lock);
		if (session == 0)
			return;
		zkl_position_format_node(session, node);
		zkl_peers_send_under(watched_root, ZKL_VERB_GET, ZKL_INSTANCES_DIRECTORY, node, &watcher,
							 on_read, memcpy(palloc(sizeof(session)), &session, sizeof(session)));
	}
}

void
zkl_watch_upstreams_init(void)
{
	zkl_upstreams_disconnected(lock_upstreams());
	unlock_and_wake();
	watched_connection = 0;
}

void
zkl_watch_upstreams_work(void)
{
	uint64 connection = zkl_connection_is_ready() ? zkl_connection_number() : 0;
	bool has_moved =
		zkl_settings.root_problem == NULL && strcmp(watched_root, zkl_settings.root) != 0;
	bool is_wanted;

	if (connection != watched_connection || has_moved)
	{
		zkl_watch_upstreams_init();
		watched_connection = connection;
		if (has_moved)
			strlcpy(watched_root, zkl_settings.root, sizeof(watched_root));
		needs_listing = true;
	}
	if (connection == 0)
		return;

	/* A listing of a missing directory has set no watch, and registering makes the directory. */
	needs_listing |= seen_peer_changes != zkl_peers.changes;
	seen_peer_changes = zkl_peers.changes;
	is_wanted = zkl_replication->upstreams.is_wanted &&
				atomic_exchange(&zkl_replication->upstreams.is_wanted, false);
	if (needs_listing || is_wanted)
		list();
	if (has_new_upstreams || is_wanted)
		read_positions(is_wanted);
}

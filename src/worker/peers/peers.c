/*
 * peers.c
 *	  Keeps one ephemeral node for this instance, and watches those of the others.
 */
#include "postgres.h"

#include "core/peers/mailbox.h"
#include "shared/settings.h"
#include "shared/state.h"
#include "worker/lock/roots.h"
#include "worker/peers/peers.h"
#include "worker/zookeeper/connection.h"

/* Long enough for whoever deletes the root by hand to finish. */
#define EVICTED_PAUSE_US ZKL_SECOND
#define REFUSED_PAUSE_US (300 * ZKL_SECOND)

/* zkl_peers_hurry never shortens the pause below this, however many readers call it. */
#define SHORTEST_REFUSED_PAUSE_US (100 * ZKL_MS)

ZklPeers zkl_peers;

static uint64 connection; /* of the last attempt to join */
static int64 retry_us;
static int64 refused_us; /* when an attempt last failed */
static bool is_stale;	 /* the settings have changed since that attempt */
static bool needs_listing;

void
zkl_peers_path(const ZklPeer *peer, char *path)
{
	int len = snprintf(path, ZKL_PEER_PATH_SIZE, "%s%s/", zkl_peers.root, ZKL_INSTANCES_DIRECTORY);

	zkl_peer_format(peer, path + len);
}

static const ZklPeer *
find_other(uint64 session)
{
	for (int i = 0; i < zkl_peers.other_count; i++)
		if (zkl_peers.others[i].session == session)
			return &zkl_peers.others[i];
	return NULL;
}

static void
leave(int64 pause_us)
{
	zkl_peers.state = ZKL_OUTSIDE;
	retry_us = zkl_now_us() + pause_us;
}

void
zkl_peers_lose_registration(void)
{
	if (zkl_peers.state == ZKL_JOINED)
		leave(EVICTED_PAUSE_US);
}

void
zkl_peers_hurry(void)
{
	retry_us = zkl_earlier(retry_us, refused_us + SHORTEST_REFUSED_PAUSE_US);
}

void
zkl_peers_reload(void)
{
	char name[ZKL_INSTANCE_NAME_SIZE];

	zkl_settings_instance_name(name);
	is_stale =
		strcmp(name, zkl_peers.self.name) != 0 || strcmp(zkl_settings.root, zkl_peers.root) != 0;
}

void
zkl_peers_send_under(const char *root, ZklVerb verb, const char *directory, const char *node,
					 const ZklWatcher *watcher, ZklCallback callback, void *argument)
{
	char path[ZKL_PEER_PATH_SIZE];

	snprintf(path, sizeof(path), "%s%s%s%s", root, directory, node ? "/" : "", node ? node : "");
	zkl_client_send(&(ZklOp){.verb = verb, .path = path, .version = ZKL_ANY_VERSION}, watcher,
					callback, argument);
}

void
zkl_peers_send(ZklVerb verb, const char *directory, const char *node, const ZklWatcher *watcher,
			   ZklCallback callback, void *argument)
{
	zkl_peers_send_under(zkl_peers.root, verb, directory, node, watcher, callback, argument);
}

static void
send_for_peer(ZklVerb verb, const ZklPeer *peer, ZklCallback callback)
{
	char node[ZKL_PEER_NODE_SIZE];

	zkl_peer_format(peer, node);
	zkl_peers_send(verb, ZKL_INSTANCES_DIRECTORY, node, NULL, callback, NULL);
}

static bool
has_succeeded(const ZklReply *reply, ZklStatus also_fine)
{
	if (!reply->lost && (reply->status == ZKL_OK || reply->status == also_fine))
		return true;
	if (zkl_peers.state != ZKL_JOINED)
		refused_us = zkl_now_us();
	leave(zkl_peers.state == ZKL_JOINED ? EVICTED_PAUSE_US : REFUSED_PAUSE_US);
	return false;
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	int count = Min(reply->child_count, ZKL_MAX_PEERS);

	if (zkl_peers.state == ZKL_OUTSIDE || !has_succeeded(reply, ZKL_OK))
		return;
	if (zkl_peers.others != NULL)
		pfree(zkl_peers.others);
	zkl_peers.others = palloc(count * sizeof(ZklPeer));
	zkl_peers.other_count = 0;
	for (int i = 0; i < count; i++)
	{
		ZklPeer peer;

		if (!zkl_peer_parse(reply->children[i], &peer))
			continue;
		if (peer.session != zkl_peers.self.session)
		{
			if (find_other(peer.session) == NULL)
				zkl_peers.others[zkl_peers.other_count++] = peer;
		}
		else if (strcmp(peer.name, zkl_peers.self.name) != 0)
			send_for_peer(ZKL_VERB_DELETE, &peer, NULL); /* left by a former worker */
	}
	zkl_peers.changes++;
	zkl_peers.state = ZKL_JOINED;
}

static void
on_changed(const char *path, bool deleted)
{
	needs_listing = true;
}

static void
list(void)
{
	static const ZklWatcher watcher = {on_changed};

	needs_listing = false;
	zkl_peers_send(ZKL_VERB_LIST, ZKL_INSTANCES_DIRECTORY, NULL, &watcher, on_listed, NULL);
}

static void
on_registered(const ZklReply *reply, void *argument)
{
	if (has_succeeded(reply, ZKL_NODE_EXISTS))
		list();
}

static void
on_prepared(const ZklReply *reply, void *argument)
{
	if (!has_succeeded(reply, ZKL_OK))
		return;
	zkl_peers_send(ZKL_VERB_CREATE, ZKL_MESSAGES_DIRECTORY, NULL, NULL, NULL, NULL);
	zkl_peers_send(ZKL_VERB_CREATE, ZKL_INSTANCES_DIRECTORY, NULL, NULL, NULL, NULL);
	send_for_peer(ZKL_VERB_CREATE_EPHEMERAL, &zkl_peers.self, on_registered);
}

static void
join(void)
{
	if (is_stale && zkl_peers.self.session == zkl_shared->table->session)
		send_for_peer(ZKL_VERB_DELETE, &zkl_peers.self, NULL);
	is_stale = false;
	connection = zkl_connection_number();
	zkl_peers.state = ZKL_JOINING;
	zkl_peers.self.session = zkl_shared->table->session;
	zkl_settings_instance_name(zkl_peers.self.name);
	strlcpy(zkl_peers.root, zkl_settings.root, sizeof(zkl_peers.root));
	zkl_roots_prepare(zkl_peers.root, on_prepared, NULL);
}

int64
zkl_peers_work(int64 now_us)
{
	if (!zkl_connection_is_ready() || connection != zkl_connection_number())
	{
		zkl_peers.state = ZKL_OUTSIDE;
		retry_us = 0;
	}
	if (!zkl_connection_is_ready() || zkl_peers.state == ZKL_JOINING)
		return ZKL_NEVER;
	if (zkl_settings.root_problem == NULL &&
		(is_stale || (zkl_peers.state == ZKL_OUTSIDE && retry_us <= now_us)))
		join();
	else if (zkl_peers.state == ZKL_JOINED && needs_listing)
		list();
	return zkl_peers.state == ZKL_OUTSIDE && retry_us > now_us ? retry_us : ZKL_NEVER;
}

/*
 * peers.h
 *	  This instance's registration, and the list of the peers that share its server-wide root.
 */
#ifndef ZKL_WORKER_PEERS_PEERS_H
#define ZKL_WORKER_PEERS_PEERS_H

#include "core/peers/message.h"
#include "worker/zookeeper/client.h"

#define ZKL_PEER_PATH_SIZE (ZKL_ROOT_MAX + sizeof(ZKL_INSTANCES_DIRECTORY "/") + ZKL_PEER_NODE_SIZE)

typedef enum ZklRegistration
{
	ZKL_OUTSIDE, /* not connected, or ZooKeeper refused */
	ZKL_JOINING,
	ZKL_JOINED
} ZklRegistration;

/* The other fields are valid while the state is ZKL_JOINED. */
typedef struct ZklPeers
{
	ZklRegistration state;
	char root[ZKL_ROOT_MAX + 1];
	ZklPeer self;
	ZklPeer *others;
	int other_count;
	uint64 changes; /* counts the listings */
} ZklPeers;

extern ZklPeers zkl_peers;

/* Returns when it must be called again. */
extern int64 zkl_peers_work(int64 now_us);

/* A reader needs the peers, so cut short the pause after a failure to register. */
extern void zkl_peers_hurry(void);
extern void zkl_peers_reload(void);

/* Our node, or a directory that it needs, has gone. */
extern void zkl_peers_lose_registration(void);

extern void zkl_peers_path(const ZklPeer *peer, char *path);

/*
 * Sends an op without data on ZKL_INSTANCES_DIRECTORY or ZKL_MESSAGES_DIRECTORY or, unless "node"
 * is NULL, on that child of the directory.
 */
extern void zkl_peers_send(ZklVerb verb, const char *directory, const char *node,
						   const ZklWatcher *watcher, ZklCallback callback, void *argument);
extern void zkl_peers_send_under(const char *root, ZklVerb verb, const char *directory,
								 const char *node, const ZklWatcher *watcher, ZklCallback callback,
								 void *argument);

#endif

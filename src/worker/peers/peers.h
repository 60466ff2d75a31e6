/*
 * peers.h
 *	  This instance's registration, and the list of those that share its server-wide root.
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

/* The rest is valid while the state is ZKL_JOINED. */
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

/* Returns when it must run again. */
extern int64 zkl_peers_work(int64 now_us);

/* Somebody needs the others: do not wait out a pause after a failure. */
extern void zkl_peers_hurry(void);
extern void zkl_peers_reload(void);

/* Our node, or a directory that it needs, has gone. */
extern void zkl_peers_lose_registration(void);

extern void zkl_peers_path(const ZklPeer *peer, char *path);

/* A command without data, on ZKL_INSTANCES_DIRECTORY or ZKL_MESSAGES_DIRECTORY, or on a node in it.
 */
extern void zkl_peers_send(ZklVerb verb, const char *directory, const char *node,
						   const ZklWatcher *watcher, ZklCallback callback, void *argument);
extern void zkl_peers_send_under(const char *root, ZklVerb verb, const char *directory,
								 const char *node, const ZklWatcher *watcher, ZklCallback callback,
								 void *argument);

#endif

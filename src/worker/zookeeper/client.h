/*
 * client.h
 *	  One connection to one ZooKeeper server, through the C client.
 *
 * Each command's callback is called exactly once, in the order of sending, and must not throw.
 * After one lost answer all later ones are lost too.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_CLIENT_H
#define ZKL_WORKER_ZOOKEEPER_CLIENT_H

#include "shared/backend_call.h"
#include "shared/status.h"
#include "worker/zookeeper/saved_session.h"

#define ZKL_SILENT_SERVER "the server did not answer in time"

typedef enum ZklClientState
{
	ZKL_CLIENT_CLOSED,
	ZKL_CLIENT_CONNECTING,
	ZKL_CLIENT_CONNECTED,
	ZKL_CLIENT_BROKEN,
	ZKL_CLIENT_EXPIRED
} ZklClientState;

typedef void (*ZklCallback)(const ZklReply *reply, void *argument);

/* Told once of a change. Several watchers on one path share the server's one watch. */
typedef struct ZklWatcher
{
	void (*changed)(const char *path, bool deleted);
} ZklWatcher;

/* Resumes the given session, if it has an id. The address is numeric. */
extern void zkl_client_open(const char *address, const ZklSavedSession *session);

/* Fills in what the server granted. */
extern void zkl_client_read_session(ZklSavedSession *session);

extern void zkl_client_close(bool end_session);
extern ZklClientState zkl_client_state(void);

/* Why it broke. */
extern const char *zkl_client_problem(void);

/* Sends what has gathered. Returns the socket and the WL_SOCKET_* events to wait for on it. */
extern pgsocket zkl_client_flush(int *events);
extern void zkl_client_process(int events);

/* When the server accepted the connection, or last sent anything; or 0. */
extern int64 zkl_client_heard_us(void);

/* Neither call keeps a pointer into its commands. The callback may be NULL. */
extern void zkl_client_send(const ZklOp *op, const ZklWatcher *watcher, ZklCallback callback,
							void *argument);
extern void zkl_client_send_multi(const ZklOp *ops, int count, ZklCallback callback,
								  void *argument);

/* An ephemeral znode. With credentials, its ACL shows all that the server knows us by. */
extern void zkl_client_create_as_creator(const char *path, ZklCallback callback, void *argument);
extern void zkl_client_read_acl(const char *path, ZklCallback callback, void *argument);

/* Gives a znode the ACL that a new one would get. */
extern void zkl_client_write_acl(const char *path, int version, ZklCallback callback,
								 void *argument);

#endif

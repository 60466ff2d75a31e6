/*
 * client.h
 *	  Sends calls to one ZooKeeper server over one connection, through the C client.
 *
 * Each call's callback is called exactly once, in the order of sending, and must not throw. Once a
 * reply is lost, all later replies on the connection are lost too.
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

/* Is told of the next change only. Several watchers on a path share one watch on the server. */
typedef struct ZklWatcher
{
	void (*changed)(const char *path, bool deleted);
} ZklWatcher;

/* Resumes the given session, if it has an id. The address is numeric. */
extern void zkl_client_open(const char *address, const ZklSavedSession *session);

/* Fills in the session's id, password and timeout, as the server granted them. */
extern void zkl_client_read_session(ZklSavedSession *session);

extern void zkl_client_close(bool end_session);
extern ZklClientState zkl_client_state(void);

/* Why the connection broke. */
extern const char *zkl_client_problem(void);

/* Sends the buffered calls. Returns the socket, and the WL_SOCKET_* events to wait for on it. */
extern pgsocket zkl_client_flush(int *events);
extern void zkl_client_process(int events);

/* When the server accepted the connection, or last sent anything; or 0. */
extern int64 zkl_client_heard_us(void);

/* Neither function keeps a pointer into its ops. The callback may be NULL. */
extern void zkl_client_send(const ZklOp *op, const ZklWatcher *watcher, ZklCallback callback,
							void *argument);
extern void zkl_client_send_multi(const ZklOp *ops, int count, ZklCallback callback,
								  void *argument);

/*
 * Creates an ephemeral znode. With credentials, it gets ZooKeeper's creator ACL, which lists every
 * identity that the server knows us by.
 */
extern void zkl_client_create_as_creator(const char *path, ZklCallback callback, void *argument);
extern void zkl_client_read_acl(const char *path, ZklCallback callback, void *argument);

/* Gives a znode the ACL that a new one would get. */
extern void zkl_client_write_acl(const char *path, int version, ZklCallback callback,
								 void *argument);

#endif

/*
 * handle.c
 *	  Opens, drives and closes a handle of the C client, and tells when it has broken.
 *
 * A handle is used for one connection only. Left to reconnect by itself, the C client would block
 * while it resolves names, skip servers, and wait two thirds of the session timeout for a silent
 * server.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "storage/latch.h"

#include "shared/settings.h"
#include "shared/state.h"
#include "worker/zookeeper/handle.h"

#define REPLIES_PER_ROUND 512
#define QUOTA_EXCEEDED (-125) /* a code that is newer than the C client */

static bool
is_usable(const ZklHandle *handle)
{
	return handle->state == ZKL_CLIENT_CONNECTING || handle->state == ZKL_CLIENT_CONNECTED;
}

static const char *
describe_failure(int code)
{
	if (code == ZCONNECTIONLOSS && (errno == EHOSTDOWN || errno == 0))
		return "the server closed the connection";
	if (code == ZCONNECTIONLOSS || code == ZSYSTEMERROR)
		return strerror(errno);
	if (code == ZSESSIONCLOSEDREQUIRESASLAUTH)
		return "the server demands authentication; zklock has only the digest of \"zklock.auth\"";
	return zerror(code);
}

static void
note_failure(ZklHandle *handle, int code)
{
	if (!is_usable(handle))
		return;
	handle->state = ZKL_CLIENT_BROKEN;
	strlcpy(handle->problem, describe_failure(code), sizeof(handle->problem));
}

/* A failed send can close the socket with no event and no error. */
void
zkl_handle_note_result(ZklHandle *handle, int code)
{
	int seen = zoo_state(handle->zk);

	if (code != ZOK && code != ZNOTHING)
		note_failure(handle, code);
	else if (handle->state == ZKL_CLIENT_CONNECTED && seen != ZOO_CONNECTED_STATE)
		note_failure(handle, ZCONNECTIONLOSS);
	else if (handle->state == ZKL_CLIENT_CONNECTING && seen == ZOO_CONNECTED_STATE)
	{
		/*
		 * The C client writes each call in two pieces. With the socket corked, the calls of a round
		 * go out together.
		 */
		setsockopt(handle->socket, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int));
		handle->state = ZKL_CLIENT_CONNECTED;
	}
	if (seen == ZOO_EXPIRED_SESSION_STATE)
		handle->state = ZKL_CLIENT_EXPIRED;
}

bool
zkl_handle_read_status(ZklHandle *handle, int code, ZklStatus *status)
{
	static const struct
	{
		int code;
		ZklStatus status;
	} statuses[] = {
		{ZOK, ZKL_OK},
		{ZNONODE, ZKL_NO_NODE},
		{ZNODEEXISTS, ZKL_NODE_EXISTS},
		{ZNOTEMPTY, ZKL_NOT_EMPTY},
		{ZBADVERSION, ZKL_BAD_VERSION},
		{ZNOAUTH, ZKL_NO_AUTH},
		{ZINVALIDACL, ZKL_NO_AUTH},
		{ZEPHEMERALONLOCALSESSION, ZKL_LOCAL_SESSION},
		{ZBADARGUMENTS, ZKL_OTHER_ERROR},
		{ZNOCHILDRENFOREPHEMERALS, ZKL_OTHER_ERROR},
		{ZNOWATCHER, ZKL_OTHER_ERROR},
		{QUOTA_EXCEEDED, ZKL_OTHER_ERROR},
	};

	for (size_t i = 0; i < lengthof(statuses); i++)
	{
		*status = statuses[i].status;
		if (statuses[i].code == code)
			return true;
	}
	note_failure(handle, code);
	return false;
}

void
zkl_handle_open(ZklHandle *handle, const char *address, int timeout_ms, const clientid_t *session)
{
	*handle = (ZklHandle){.state = ZKL_CLIENT_CONNECTING, .socket = PGINVALID_SOCKET};
	zoo_set_debug_level((ZooLogLevel) 0);
	handle->zk = zookeeper_init(address, NULL, timeout_ms, session, NULL, 0);
	if (handle->zk == NULL)
	{
		note_failure(handle, ZSYSTEMERROR);
		return;
	}
	zoo_set_servers_resolution_delay(handle->zk, -1);
	if (zkl_settings_has_auth())
		zkl_handle_note_result(handle, zoo_add_auth(handle->zk, "digest", zkl_settings.auth,
													(int) strlen(zkl_settings.auth), NULL, NULL));
}

void
zkl_handle_close(ZklHandle *handle, ZklCloseMode mode)
{
	handle->state = ZKL_CLIENT_CLOSED;
	if (handle->zk == NULL)
		return;

	/*
	 * If the handle believes itself connected, zookeeper_close ends the session and waits for the
	 * server's reply. Shutting the socket down prevents both, or for reading only, just the wait.
	 */
	if (zoo_state(handle->zk) == ZOO_CONNECTED_STATE)
	{
		if (mode != ZKL_END_SESSION)
			shutdown(handle->socket, mode == ZKL_KEEP_SESSION ? SHUT_RDWR : SHUT_RD);
		setsockopt(handle->socket, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
	}
	zookeeper_close(handle->zk);
	handle->zk = NULL;
}

pgsocket
zkl_handle_flush(ZklHandle *handle, int *events)
{
	struct timeval ignored;
	int interest = 0;

	if (is_usable(handle))
		zkl_handle_note_result(
			handle, zookeeper_interest(handle->zk, &handle->socket, &interest, &ignored));
	if (!is_usable(handle))
		return PGINVALID_SOCKET;

	/* Setting TCP_NODELAY pushes out the data that TCP_CORK holds back. */
	if (handle->has_unsent)
		setsockopt(handle->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	handle->has_unsent = false;
	*events = WL_SOCKET_READABLE | (interest & ZOOKEEPER_WRITE ? WL_SOCKET_WRITEABLE : 0);
	return handle->socket;
}

void
zkl_handle_process(ZklHandle *handle, int events)
{
	int ready = (events & WL_SOCKET_READABLE ? ZOOKEEPER_READ : 0) |
				(events & WL_SOCKET_WRITEABLE ? ZOOKEEPER_WRITE : 0);

	handle->has_unsent |= (ready & ZOOKEEPER_WRITE) != 0;
	for (int i = 0; i < REPLIES_PER_ROUND && ready != 0 && is_usable(handle); i++)
	{
		int code = zookeeper_process(handle->zk, ready);

		zkl_handle_note_result(handle, code);
		ready = code == ZOK && handle->state == ZKL_CLIENT_CONNECTED ? ready & ZOOKEEPER_READ : 0;
	}
}

int64
zkl_handle_heard_us(const ZklHandle *handle)
{
	struct tcp_info info;

	if (!is_usable(handle) ||
		getsockopt(handle->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) != 0 ||
		info.tcpi_state != TCP_ESTABLISHED)
		return 0;
	return zkl_now_us() - info.tcpi_last_data_recv * ZKL_MS;
}

/*
 * client.c
 *	  Owns the session's handle, and tracks each call on it until the reply has come.
 *
 * The chroot is applied here and not by the C client, so that heartbeats can use the real "/".
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/zookeeper/pending_call.h"

ZklHandle zkl_client_handle;
char zkl_client_chroot[ZKL_ROOT_MAX + 1];

ZklClientState
zkl_client_state(void)
{
	return zkl_client_handle.state;
}

const char *
zkl_client_problem(void)
{
	return zkl_client_handle.problem;
}

void
zkl_client_open(const char *address, const ZklSavedSession *session)
{
	clientid_t id = {.client_id = (int64_t) session->id};

	memcpy(id.passwd, session->password, sizeof(id.passwd));
	strlcpy(zkl_client_chroot, session->chroot, sizeof(zkl_client_chroot));
	zkl_handle_open(&zkl_client_handle, address, session->timeout_ms, session->id ? &id : NULL);
}

void
zkl_client_read_session(ZklSavedSession *session)
{
	const clientid_t *id = zoo_client_id(zkl_client_handle.zk);

	memcpy(session->password, id->passwd, sizeof(session->password));
	session->timeout_ms = zoo_recv_timeout(zkl_client_handle.zk);
	session->id = (uint64) id->client_id;
}

void
zkl_client_close(bool end_session)
{
	zkl_handle_close(&zkl_client_handle, end_session ? ZKL_END_SESSION : ZKL_KEEP_SESSION);
}

pgsocket
zkl_client_flush(int *events)
{
	return zkl_handle_flush(&zkl_client_handle, events);
}

void
zkl_client_process(int events)
{
	zkl_handle_process(&zkl_client_handle, events);
}

int64
zkl_client_heard_us(void)
{
	return zkl_handle_heard_us(&zkl_client_handle);
}

bool
zkl_client_is_connected(void)
{
	return zkl_client_handle.state == ZKL_CLIENT_CONNECTED;
}

void
zkl_pending_complete(int code, const void *context, const struct Stat *stat, ZklReply reply)
{
	ZklPendingCall *pending = unconstify(void *, context);

	zkl_handle_read_status(&zkl_client_handle, code, &reply.status);
	reply.lost = !zkl_client_is_connected();
	if (stat != NULL)
	{
		reply.version = stat->version;
		reply.created_zxid = stat->czxid;
		reply.child_count = stat->numChildren;
	}
	if (pending->callback != NULL)
		pending->callback(&reply, pending->argument);
	pfree(pending);
}

void
zkl_pending_on_done(int code, const void *context)
{
	zkl_pending_complete(code, context, NULL, (ZklReply){0});
}

ZklPendingCall *
zkl_pending_add(ZklCallback callback, void *argument, int count, Size extra)
{
	ZklPendingCall *pending =
		MemoryContextAllocZero(TopMemoryContext, offsetof(ZklPendingCall, results) +
													 count * sizeof(zoo_op_result_t) + extra);

	pending->callback = callback;
	pending->argument = argument;
	pending->count = count;
	return pending;
}

void
zkl_pending_sent(int code, ZklPendingCall *pending)
{
	zkl_client_handle.has_unsent = true;
	if (zkl_client_handle.zk != NULL)
		zkl_handle_note_result(&zkl_client_handle, code);
	if (code != ZOK)
		zkl_pending_on_done(ZCONNECTIONLOSS, pending);
}

const char *
zkl_client_full_path(const char *path, char *buffer)
{
	if (strcmp(path, "/") == 0)
		return path;
	if (zkl_client_chroot[0] == '\0')
		return path[0] != '\0' ? path : "/";
	snprintf(buffer, ZKL_FULL_PATH_SIZE, "%s%s", zkl_client_chroot, path);
	return buffer;
}

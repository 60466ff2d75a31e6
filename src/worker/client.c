/*
 * client.c
 *	  Wraps ZooKeeper's single-threaded C client.
 *
 * A handle lives for one connection. Left to reconnect by itself it would resolve names while
 * blocking, skip servers and wait out two thirds of the timeout on a silent one. The chroot is
 * applied here, so that the beats and the read of the configuration can lie outside it.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <zookeeper/zookeeper.h>

#include "storage/latch.h"
#include "utils/memutils.h"

#include "core/check.h"
#include "shared/settings.h"
#include "worker/client.h"

#define REPLIES_PER_ROUND 512
#define FULL_PATH_SIZE (ZKL_ROOT_MAX + ZKL_PATH_SIZE)
#define QUOTA_EXCEEDED (-125) /* newer than the client */

typedef struct Pending
{
	ZklCallback callback;
	void *argument;
	int count; /* of a multi, whose results the client writes into what follows */
	zoo_op_result_t results[FLEXIBLE_ARRAY_MEMBER];
} Pending;

static zhandle_t *handle;
static ZklClientState state;
static pgsocket server_socket = PGINVALID_SOCKET;
static bool has_unsent;
static char problem[128];
static char chroot_path[ZKL_ROOT_MAX + 1];
static MemoryContext scratch;

ZklClientState
zkl_client_state(void)
{
	return state;
}

const char *
zkl_client_problem(void)
{
	return problem;
}

static void
note_failure(int code)
{
	if (state != ZKL_CLIENT_CONNECTING && state != ZKL_CLIENT_CONNECTED)
		return;
	state = ZKL_CLIENT_BROKEN;
	if (code == ZCONNECTIONLOSS && (errno == EHOSTDOWN || errno == 0))
		strlcpy(problem, "the server closed the connection", sizeof(problem));
	else
		strlcpy(problem,
				code == ZCONNECTIONLOSS || code == ZSYSTEMERROR ? strerror(errno) : zerror(code),
				sizeof(problem));
}

/* A failed send can close the socket with no event and no error. */
static void
note_result(int code)
{
	int seen = zoo_state(handle);

	if (code != ZOK && code != ZNOTHING)
		note_failure(code);
	else if (state == ZKL_CLIENT_CONNECTED && seen != ZOO_CONNECTED_STATE)
		note_failure(ZCONNECTIONLOSS);
	else if (state == ZKL_CLIENT_CONNECTING && seen == ZOO_CONNECTED_STATE)
	{
		/* The client sends a request in two pieces. Corked, a round's requests are one packet. */
		setsockopt(server_socket, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int));
		state = ZKL_CLIENT_CONNECTED;
	}
	if (seen == ZOO_EXPIRED_SESSION_STATE)
		state = ZKL_CLIENT_EXPIRED;
}

static void
on_event(zhandle_t *zh, int type, int session_state, const char *path, void *context)
{
	const ZklWatcher *watcher = context;

	if (watcher != NULL && type != ZOO_SESSION_EVENT && state == ZKL_CLIENT_CONNECTED)
		watcher->changed(path + strlen(chroot_path), type == ZOO_DELETED_EVENT);
}

void
zkl_client_open(const char *address, const ZklKeptSession *session)
{
	clientid_t id = {.client_id = (int64_t) session->id};

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "zklock multi", ALLOCSET_DEFAULT_SIZES);
	memcpy(id.passwd, session->password, sizeof(id.passwd));
	strlcpy(chroot_path, session->chroot, sizeof(chroot_path));
	state = ZKL_CLIENT_CONNECTING;
	zoo_set_debug_level((ZooLogLevel) 0);
	handle =
		zookeeper_init(address, on_event, session->timeout_ms, session->id ? &id : NULL, NULL, 0);
	if (handle == NULL)
	{
		note_failure(ZSYSTEMERROR);
		return;
	}
	zoo_set_servers_resolution_delay(handle, -1);
	if (zkl_settings_has_auth())
		note_result(zoo_add_auth(handle, "digest", zkl_settings.auth,
								 (int) strlen(zkl_settings.auth), NULL, NULL));
}

void
zkl_client_read_session(ZklKeptSession *session)
{
	const clientid_t *id = zoo_client_id(handle);

	memcpy(session->password, id->passwd, sizeof(session->password));
	session->timeout_ms = zoo_recv_timeout(handle);
	session->id = (uint64) id->client_id;
}

void
zkl_client_close(bool end_session)
{
	state = ZKL_CLIENT_CLOSED;

	/* A handle that believes itself connected ends the session, wherever that has moved. */
	if (handle != NULL && zoo_state(handle) == ZOO_CONNECTED_STATE)
	{
		if (end_session)
			setsockopt(server_socket, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
		else
			shutdown(server_socket, SHUT_RDWR);
	}
	if (handle != NULL)
		zookeeper_close(handle);
	handle = NULL;
	server_socket = PGINVALID_SOCKET;
}

static bool
is_usable(void)
{
	return state == ZKL_CLIENT_CONNECTING || state == ZKL_CLIENT_CONNECTED;
}

pgsocket
zkl_client_flush(int *events)
{
	struct timeval ignored;
	int interest = 0;

	if (is_usable())
		note_result(zookeeper_interest(handle, &server_socket, &interest, &ignored));
	if (!is_usable())
		return PGINVALID_SOCKET;

	/* Setting this pushes out what the cork holds. */
	if (has_unsent)
		setsockopt(server_socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	has_unsent = false;
	*events = WL_SOCKET_READABLE | (interest & ZOOKEEPER_WRITE ? WL_SOCKET_WRITEABLE : 0);
	return server_socket;
}

void
zkl_client_process(int events)
{
	int ready = (events & WL_SOCKET_READABLE ? ZOOKEEPER_READ : 0) |
				(events & WL_SOCKET_WRITEABLE ? ZOOKEEPER_WRITE : 0);

	has_unsent |= (ready & ZOOKEEPER_WRITE) != 0;
	for (int i = 0; i < REPLIES_PER_ROUND && ready != 0 && is_usable(); i++)
	{
		int code = zookeeper_process(handle, ready);

		note_result(code);
		ready = code == ZOK && state == ZKL_CLIENT_CONNECTED ? ready & ZOOKEEPER_READ : 0;
	}
}

/* False for a code that does not prove that a live session was answered. */
static bool
read_status(int code, ZklStatus *status)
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
	return false;
}

static void
complete(int code, const void *context, const struct Stat *stat, ZklResponse response)
{
	Pending *pending = unconstify(void *, context);

	if (!read_status(code, &response.answer.status))
		note_failure(code);
	response.answer.lost = state != ZKL_CLIENT_CONNECTED;
	if (stat != NULL)
	{
		response.answer.version = stat->version;
		response.answer.created_zxid = stat->czxid;
		response.answer.modified_zxid = stat->mzxid;
		response.answer.child_count = stat->numChildren;
	}
	if (pending->callback != NULL)
		pending->callback(&response, pending->argument);
	pfree(pending);
}

static void
on_done(int code, const void *context)
{
	complete(code, context, NULL, (ZklResponse){0});
}

static void
on_stat(int code, const struct Stat *stat, const void *context)
{
	complete(code, context, stat, (ZklResponse){0});
}

static void
on_created(int code, const char *path, const struct Stat *stat, const void *context)
{
	on_stat(code, stat, context);
}

static void
on_data(int code, const char *data, int len, const struct Stat *stat, const void *context)
{
	complete(code, context, stat,
			 (ZklResponse){.answer = {.data = data ? data : "", .data_len = Max(len, 0)}});
}

static void
on_children(int code, const struct String_vector *names, const void *context)
{
	complete(code, context, NULL,
			 (ZklResponse){.children = names ? names->data : NULL,
						   .answer.child_count = names ? names->count : 0});
}

static int64
read_result(const zoo_op_result_t *result)
{
	ZklNode node;

	if (result->stat != NULL)
		return result->stat->mzxid;
	if (result->value != NULL && zkl_node_parse(strrchr(result->value, '/') + 1, &node))
		return node.sequence;
	return PG_INT64_MAX;
}

static void
on_multi(int code, const void *context)
{
	const Pending *pending = context;
	int64 results[ZKL_BATCH_OPS + ZKL_LOCK_OPS];
	ZklResponse response = {.results = results};

	for (int i = pending->count - 1; i >= 0; i--)
	{
		if (code == ZOK)
			results[i] = read_result(&pending->results[i]);
		else if (pending->results[i].err == code)
			response.failed_index = i;
	}
	complete(code, context, NULL, response);
}

static Pending *
add_pending(ZklCallback callback, void *argument, int count, Size extra)
{
	Pending *pending = MemoryContextAllocZero(
		TopMemoryContext, offsetof(Pending, results) + count * sizeof(zoo_op_result_t) + extra);

	pending->callback = callback;
	pending->argument = argument;
	pending->count = count;
	return pending;
}

static void
note_sent(int code, Pending *pending)
{
	has_unsent = true;
	if (handle != NULL)
		note_result(code);
	if (code != ZOK)
		on_done(ZCONNECTIONLOSS, pending);
}

static const char *
full_path(const ZklCommand *command, char *buffer)
{
	if (strcmp(command->path, "/") == 0)
		return command->path;
	if (chroot_path[0] == '\0')
		return command->path[0] != '\0' ? command->path : "/";
	snprintf(buffer, FULL_PATH_SIZE, "%s%s", chroot_path, command->path);
	return buffer;
}

static struct ACL_vector *
acl(void)
{
	return zkl_settings_has_auth() ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
}

static int
create_mode(ZklVerb verb)
{
	if (verb == ZKL_VERB_CREATE_TICKET)
		return ZOO_EPHEMERAL_SEQUENTIAL;
	return verb == ZKL_VERB_CREATE_EPHEMERAL ? ZOO_EPHEMERAL : ZOO_PERSISTENT;
}

static int
dispatch(const ZklCommand *command, const char *path, void *watcher, Pending *pending)
{
	watcher_fn watch = watcher ? on_event : NULL;

	switch (command->verb)
	{
		case ZKL_VERB_CREATE:
		case ZKL_VERB_CREATE_EPHEMERAL:
		case ZKL_VERB_CREATE_TICKET:
			return zoo_acreate2(handle, path, command->data, command->data_len, acl(),
								create_mode(command->verb), on_created, pending);
		case ZKL_VERB_SET:
			return zoo_aset(handle, path, command->data, command->data_len, command->version,
							on_stat, pending);
		case ZKL_VERB_DELETE:
			return zoo_adelete(handle, path, command->version, on_done, pending);
		case ZKL_VERB_EXISTS:
			return zoo_aexists(handle, path, 0, on_stat, pending);
		case ZKL_VERB_GET:
			return zoo_awget(handle, path, watch, watcher, on_data, pending);
		case ZKL_VERB_LIST:
			return zoo_awget_children(handle, path, watch, watcher, on_children, pending);
		case ZKL_VERB_UNWATCH_DATA:
		case ZKL_VERB_UNWATCH_CHILDREN:
			/* Declared as a pointer to the completion, but used as the completion itself. */
			return zoo_aremove_all_watches(
				handle, path,
				command->verb == ZKL_VERB_UNWATCH_DATA ? ZWATCHTYPE_DATA : ZWATCHTYPE_CHILD, 0,
				(void_completion_t *) on_done, pending);
		case ZKL_VERB_CHECK:
			break;
	}
	return ZUNIMPLEMENTED;
}

void
zkl_client_send(const ZklCommand *command, const ZklWatcher *watcher, ZklCallback callback,
				void *argument)
{
	char buffer[FULL_PATH_SIZE];
	Pending *pending;

	if (command->verb == ZKL_VERB_CHECK)
	{
		zkl_client_send_multi(command, 1, callback, argument);
		return;
	}
	pending = add_pending(callback, argument, 0, 0);
	note_sent(state != ZKL_CLIENT_CONNECTED ? ZINVALIDSTATE
											: dispatch(command, full_path(command, buffer),
													   unconstify(ZklWatcher *, watcher), pending),
			  pending);
}

void
zkl_client_read_config(ZklCallback callback, void *argument)
{
	Pending *pending = add_pending(callback, argument, 0, 0);

	note_sent(state != ZKL_CLIENT_CONNECTED ? ZINVALIDSTATE
											: zoo_agetconfig(handle, 0, on_data, pending),
			  pending);
}

/* What the client needs to write this command's result into. */
static Size
result_size(const ZklCommand *command)
{
	if (command->verb == ZKL_VERB_CREATE_TICKET)
		return MAXALIGN(strlen(chroot_path) + strlen(command->path) + sizeof("-2147483648"));
	return command->verb == ZKL_VERB_SET ? sizeof(struct Stat) : 0;
}

static void
init_op(zoo_op_t *op, const ZklCommand *command, char *result)
{
	char buffer[FULL_PATH_SIZE];
	const char *path = MemoryContextStrdup(scratch, full_path(command, buffer));
	int size = (int) result_size(command);

	if (command->verb == ZKL_VERB_CHECK)
		zoo_check_op_init(op, path, command->version);
	else if (command->verb == ZKL_VERB_DELETE)
		zoo_delete_op_init(op, path, command->version);
	else if (command->verb == ZKL_VERB_SET)
		zoo_set_op_init(op, path, command->data, command->data_len, command->version,
						(struct Stat *) result);
	else
		zoo_create_op_init(op, path, command->data, command->data_len, acl(),
						   create_mode(command->verb), size > 0 ? result : NULL, size);
}

void
zkl_client_send_multi(const ZklCommand *commands, int count, ZklCallback callback, void *argument)
{
	zoo_op_t ops[ZKL_BATCH_OPS + ZKL_LOCK_OPS];
	Size extra = 0;
	Pending *pending;
	char *result;

	ZKL_CHECK(count <= (int) lengthof(ops));
	for (int i = 0; i < count; i++)
		extra += result_size(&commands[i]);
	pending = add_pending(callback, argument, count, extra);
	result = (char *) &pending->results[count];
	for (int i = 0; i < count; i++)
	{
		init_op(&ops[i], &commands[i], result);
		result += result_size(&commands[i]);
	}
	note_sent(state != ZKL_CLIENT_CONNECTED
				  ? ZINVALIDSTATE
				  : zoo_amulti(handle, count, ops, pending->results, on_multi, pending),
			  pending);
	MemoryContextReset(scratch);
}

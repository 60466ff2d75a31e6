/*
 * client.c
 *	  Sends commands over the session's connection, and calls back with their answers.
 *
 * The chroot is applied here, so that the heartbeats can lie outside it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "core/check.h"
#include "shared/settings.h"
#include "worker/handle.h"

#define FULL_PATH_SIZE (ZKL_ROOT_MAX + ZKL_PATH_SIZE)

typedef struct Pending
{
	ZklCallback callback;
	void *argument;
	int count; /* of a multi, whose results the client writes into what follows */
	zoo_op_result_t results[FLEXIBLE_ARRAY_MEMBER];
} Pending;

static ZklHandle handle;
static char chroot_path[ZKL_ROOT_MAX + 1];
static MemoryContext scratch;

ZklClientState
zkl_client_state(void)
{
	return handle.state;
}

const char *
zkl_client_problem(void)
{
	return handle.problem;
}

void
zkl_client_open(const char *address, const ZklKeptSession *session)
{
	clientid_t id = {.client_id = (int64_t) session->id};

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "zklock multi", ALLOCSET_DEFAULT_SIZES);
	memcpy(id.passwd, session->password, sizeof(id.passwd));
	strlcpy(chroot_path, session->chroot, sizeof(chroot_path));
	zkl_handle_open(&handle, address, session->timeout_ms, session->id ? &id : NULL);
}

void
zkl_client_read_session(ZklKeptSession *session)
{
	const clientid_t *id = zoo_client_id(handle.zk);

	memcpy(session->password, id->passwd, sizeof(session->password));
	session->timeout_ms = zoo_recv_timeout(handle.zk);
	session->id = (uint64) id->client_id;
}

void
zkl_client_close(bool end_session)
{
	zkl_handle_close(&handle, end_session ? ZKL_END_SESSION : ZKL_KEEP_SESSION);
}

pgsocket
zkl_client_flush(int *events)
{
	return zkl_handle_flush(&handle, events);
}

void
zkl_client_process(int events)
{
	zkl_handle_process(&handle, events);
}

int64
zkl_client_heard_us(void)
{
	return zkl_handle_heard_us(&handle);
}

static bool
is_connected(void)
{
	return handle.state == ZKL_CLIENT_CONNECTED;
}

static void
on_event(zhandle_t *zh, int type, int session_state, const char *path, void *context)
{
	const ZklWatcher *watcher = context;

	if (type != ZOO_SESSION_EVENT && is_connected())
		watcher->changed(path + strlen(chroot_path), type == ZOO_DELETED_EVENT);
}

static void
complete(int code, const void *context, const struct Stat *stat, ZklReply reply)
{
	Pending *pending = unconstify(void *, context);

	zkl_handle_read_status(&handle, code, &reply.status);
	reply.lost = !is_connected();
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

static void
on_done(int code, const void *context)
{
	complete(code, context, NULL, (ZklReply){0});
}

static void
on_stat(int code, const struct Stat *stat, const void *context)
{
	complete(code, context, stat, (ZklReply){0});
}

static void
on_created(int code, const char *path, const struct Stat *stat, const void *context)
{
	on_stat(code, stat, context);
}

static void
on_data(int code, const char *data, int len, const struct Stat *stat, const void *context)
{
	complete(code, context, stat, (ZklReply){.data = data ? data : "", .data_len = Max(len, 0)});
}

static void
on_children(int code, const struct String_vector *names, const void *context)
{
	complete(code, context, NULL,
			 (ZklReply){.children = names ? names->data : NULL,
						.child_count = names ? names->count : 0});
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
	ZklReply reply = {.results = results};

	for (int i = pending->count - 1; i >= 0; i--)
	{
		if (code == ZOK)
			results[i] = read_result(&pending->results[i]);
		else if (pending->results[i].err == code)
			reply.failed_op = i;
	}
	complete(code, context, NULL, reply);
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
	handle.has_unsent = true;
	if (handle.zk != NULL)
		zkl_handle_note_result(&handle, code);
	if (code != ZOK)
		on_done(ZCONNECTIONLOSS, pending);
}

static const char *
full_path(const char *path, char *buffer)
{
	if (strcmp(path, "/") == 0)
		return path;
	if (chroot_path[0] == '\0')
		return path[0] != '\0' ? path : "/";
	snprintf(buffer, FULL_PATH_SIZE, "%s%s", chroot_path, path);
	return buffer;
}

/* The creator's ACL would also admit the certificate of a TLS tunnel, and so all who use that. */
static struct ACL_vector *
acl(void)
{
	static struct ACL digest = {.id.scheme = "digest"};
	static struct ACL_vector digest_only = {1, &digest};

	if (!zkl_settings_has_auth())
		return &ZOO_OPEN_ACL_UNSAFE;
	digest.perms = ZOO_PERM_ALL;
	digest.id.id = zkl_kept->identity;
	return zkl_kept->identity[0] != '\0' ? &digest_only : &ZOO_CREATOR_ALL_ACL;
}

static int
create_mode(ZklVerb verb)
{
	if (verb == ZKL_VERB_CREATE_TICKET)
		return ZOO_EPHEMERAL_SEQUENTIAL;
	return verb == ZKL_VERB_CREATE_EPHEMERAL ? ZOO_EPHEMERAL : ZOO_PERSISTENT;
}

static int
dispatch(const ZklOp *op, const char *path, void *watcher, Pending *pending)
{
	watcher_fn watch = watcher ? on_event : NULL;

	switch (op->verb)
	{
		case ZKL_VERB_CREATE:
		case ZKL_VERB_CREATE_EPHEMERAL:
		case ZKL_VERB_CREATE_TICKET:
			return zoo_acreate2(handle.zk, path, op->data, op->data_len, acl(),
								create_mode(op->verb), on_created, pending);
		case ZKL_VERB_SET:
			return zoo_aset(handle.zk, path, op->data, op->data_len, op->version, on_stat, pending);
		case ZKL_VERB_DELETE:
			return zoo_adelete(handle.zk, path, op->version, on_done, pending);
		case ZKL_VERB_EXISTS:
			return zoo_aexists(handle.zk, path, 0, on_stat, pending);
		case ZKL_VERB_GET:
			return zoo_awget(handle.zk, path, watch, watcher, on_data, pending);
		case ZKL_VERB_LIST:
			return zoo_awget_children(handle.zk, path, watch, watcher, on_children, pending);
		case ZKL_VERB_UNWATCH_DATA:
		case ZKL_VERB_UNWATCH_CHILDREN:
			/* Declared as a pointer to the completion, but used as the completion itself. */
			return zoo_aremove_all_watches(handle.zk, path,
										   op->verb == ZKL_VERB_UNWATCH_DATA ? ZWATCHTYPE_DATA
																			 : ZWATCHTYPE_CHILD,
										   0, (void_completion_t *) on_done, pending);
		case ZKL_VERB_CHECK:
			break;
	}
	return ZUNIMPLEMENTED;
}

void
zkl_client_send(const ZklOp *op, const ZklWatcher *watcher, ZklCallback callback, void *argument)
{
	char buffer[FULL_PATH_SIZE];
	Pending *pending;

	if (op->verb == ZKL_VERB_CHECK)
	{
		zkl_client_send_multi(op, 1, callback, argument);
		return;
	}
	pending = add_pending(callback, argument, 0, 0);
	note_sent(!is_connected() ? ZINVALIDSTATE
							  : dispatch(op, full_path(op->path, buffer),
										 unconstify(ZklWatcher *, watcher), pending),
			  pending);
}

void
zkl_client_create_as_creator(const char *path, ZklCallback callback, void *argument)
{
	char buffer[FULL_PATH_SIZE];
	Pending *pending = add_pending(callback, argument, 0, 0);

	note_sent(!is_connected() ? ZINVALIDSTATE
							  : zoo_acreate2(handle.zk, full_path(path, buffer), NULL, 0,
											 zkl_settings_has_auth() ? &ZOO_CREATOR_ALL_ACL : acl(),
											 ZOO_EPHEMERAL, on_created, pending),
			  pending);
}

static void
on_acl(int code, struct ACL_vector *entries, struct Stat *stat, const void *context)
{
	ZklAcl summary = {.version = stat != NULL ? stat->aversion : 0};

	for (int i = 0; code == ZOK && i < entries->count; i++)
	{
		const struct ACL *entry = &entries->data[i];
		bool allows_all = entry->perms == ZOO_PERM_ALL;

		if (allows_all && summary.digest == NULL && strcmp(entry->id.scheme, "digest") == 0)
			summary.digest = entry->id.id;
		else if (allows_all && !summary.has_certificate && strcmp(entry->id.scheme, "x509") == 0)
			summary.has_certificate = true;
		else
			summary.has_others = true;
	}
	complete(code, context, stat, (ZklReply){.acl = summary});
}

void
zkl_client_read_acl(const char *path, ZklCallback callback, void *argument)
{
	char buffer[FULL_PATH_SIZE];
	Pending *pending = add_pending(callback, argument, 0, 0);

	note_sent(!is_connected() ? ZINVALIDSTATE
							  : zoo_aget_acl(handle.zk, full_path(path, buffer), on_acl, pending),
			  pending);
}

void
zkl_client_write_acl(const char *path, int version, ZklCallback callback, void *argument)
{
	char buffer[FULL_PATH_SIZE];
	Pending *pending = add_pending(callback, argument, 0, 0);

	note_sent(!is_connected() ? ZINVALIDSTATE
							  : zoo_aset_acl(handle.zk, full_path(path, buffer), version, acl(),
											 on_done, pending),
			  pending);
}

/* What the client needs to write this command's result into. */
static Size
result_size(const ZklOp *op)
{
	if (op->verb == ZKL_VERB_CREATE_TICKET)
		return MAXALIGN(strlen(chroot_path) + strlen(op->path) + sizeof("-2147483648"));
	return op->verb == ZKL_VERB_SET ? sizeof(struct Stat) : 0;
}

static void
init_op(zoo_op_t *zoo_op, const ZklOp *op, char *result)
{
	char buffer[FULL_PATH_SIZE];
	const char *path = MemoryContextStrdup(scratch, full_path(op->path, buffer));
	int size = (int) result_size(op);

	if (op->verb == ZKL_VERB_CHECK)
		zoo_check_op_init(zoo_op, path, op->version);
	else if (op->verb == ZKL_VERB_DELETE)
		zoo_delete_op_init(zoo_op, path, op->version);
	else if (op->verb == ZKL_VERB_SET)
		zoo_set_op_init(zoo_op, path, op->data, op->data_len, op->version, (struct Stat *) result);
	else
		zoo_create_op_init(zoo_op, path, op->data, op->data_len, acl(), create_mode(op->verb),
						   size > 0 ? result : NULL, size);
}

void
zkl_client_send_multi(const ZklOp *ops, int count, ZklCallback callback, void *argument)
{
	zoo_op_t zoo_ops[ZKL_BATCH_OPS + ZKL_LOCK_OPS];
	Size extra = 0;
	Pending *pending;
	char *result;

	ZKL_CHECK(count <= (int) lengthof(zoo_ops));
	for (int i = 0; i < count; i++)
		extra += result_size(&ops[i]);
	pending = add_pending(callback, argument, count, extra);
	result = (char *) &pending->results[count];
	for (int i = 0; i < count; i++)
	{
		init_op(&zoo_ops[i], &ops[i], result);
		result += result_size(&ops[i]);
	}
	note_sent(!is_connected()
				  ? ZINVALIDSTATE
				  : zoo_amulti(handle.zk, count, zoo_ops, pending->results, on_multi, pending),
			  pending);
	MemoryContextReset(scratch);
}

/*
 * core_io.c
 *	  Sends the core's calls to ZooKeeper, and hands the replies and watch events to the core.
 *
 * Paths are built, and listings parsed, outside the table's lock.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "shared/settings.h"
#include "shared/state.h"
#include "worker/lock/core_io.h"
#include "worker/zookeeper/client.h"

ZklSession *zkl_session;

static const ZklRider *rider;
static MemoryContext paths;
static char instance_name[ZKL_INSTANCE_NAME_SIZE];

void
zkl_core_io_init(const ZklRider *given_rider)
{
	rider = given_rider;
	zkl_session = palloc0(sizeof(ZklSession));
	paths = AllocSetContextCreate(TopMemoryContext, "zklock paths", ALLOCSET_DEFAULT_SIZES);
	zkl_core_io_reload();
}

void
zkl_core_io_reload(void)
{
	zkl_settings_instance_name(instance_name);
}

static void
on_directory_event(const char *path, bool deleted)
{
	ZklKey key;

	if (!zkl_key_from_directory(&key, path, (int) strlen(path)))
		return;
	zkl_session_directory_event(zkl_step_begin(), &key);
	zkl_step_end();
}

static void
on_node_event(const char *path, bool deleted)
{
	const char *slash = strrchr(path, '/');
	ZklKey key;

	if (!zkl_key_from_directory(&key, path, (int) (slash - path)))
		return;
	zkl_session_node_event(zkl_step_begin(), &key, slash + 1, deleted);
	zkl_step_end();
}

static const ZklWatcher directory_watcher = {on_directory_event};
static const ZklWatcher node_watcher = {on_node_event};

static void
on_reply(const ZklReply *received, void *argument)
{
	ZklReply reply = *received;
	ZklNode *queue = NULL;

	if (reply.lost)
		return;
	if (reply.children != NULL)
	{
		reply.queue = queue = palloc(reply.child_count * sizeof(ZklNode));
		reply.queue_len = zkl_node_parse_queue(reply.children, reply.child_count, queue);
	}
	zkl_session_reply(zkl_step_begin(), zkl_session, &reply);
	zkl_step_end();
	if (queue != NULL)
		pfree(queue);
}

static void
on_reply_with_rider(const ZklReply *reply, void *verb)
{
	rider->take_reply((ZklVerb) (intptr_t) verb, reply);
	if (!reply->lost)
	{
		ZklReply rest = zkl_reply_without_rider(*reply);

		on_reply(&rest, NULL);
	}
}

static const char *
path_of(const ZklLockOp *op)
{
	char *path;
	int len;

	if (op->lock == NULL)
		return "/";
	path = MemoryContextAlloc(paths, op->lock->directory_len + 1 + ZKL_NODE_NAME_SIZE);
	len = zkl_key_to_directory(&op->lock->key, path);
	if (!zkl_lock_op_is_on_directory(op))
	{
		path[len] = '/';
		strlcpy(path + len + 1, op->node, ZKL_NODE_NAME_SIZE);
	}
	return path;
}

static ZklOp
with_path(const ZklLockOp *planned)
{
	ZklOp op = {.verb = planned->verb, .path = path_of(planned), .version = ZKL_ANY_VERSION};

	if (planned->verb == ZKL_VERB_CREATE)
	{
		op.data = ZKL_DIRECTORY_MARK;
		op.data_len = sizeof(ZKL_DIRECTORY_MARK) - 1;
	}
	else if (planned->verb == ZKL_VERB_CREATE_TICKET || planned->verb == ZKL_VERB_SET)
	{
		char *data = MemoryContextAlloc(paths, ZKL_NODE_DATA_SIZE);

		op.data = data;
		op.data_len = zkl_node_format_data(planned->flags, instance_name, data);
	}
	return op;
}

static void
send_call(ZklCall *call)
{
	ZklOp with_rider[ZKL_MULTI_OPS];
	ZklOp *ops = with_rider + 1;
	const ZklLockOp *first = zkl_session_op(zkl_session, call, 0);
	const ZklWatcher *watcher =
		zkl_lock_op_is_on_directory(first) ? &directory_watcher : &node_watcher;

	for (int i = 0; i < call->op_count; i++)
		ops[i] = with_path(zkl_session_op(zkl_session, call, i));
	if (call->is_write && rider->add_op(call, with_rider))
		zkl_client_send_multi(with_rider, 1 + call->op_count, on_reply_with_rider,
							  (void *) (intptr_t) with_rider->verb);
	else if (call->is_write)
		zkl_client_send_multi(ops, call->op_count, on_reply, NULL);
	else
		zkl_client_send(ops, first->watch ? watcher : NULL, on_reply, NULL);
	MemoryContextReset(paths);
}

int64
zkl_core_io_work(void)
{
	int64 wake_us = zkl_session_plan(zkl_step_begin(), zkl_session);
	ZklCall *call;

	zkl_step_end();
	while ((call = zkl_session_next_call(zkl_session)) != NULL)
		send_call(call);
	return wake_us;
}

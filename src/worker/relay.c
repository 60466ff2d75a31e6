/*
 * relay.c
 *	  Translates between the core's ops and the client's commands.
 *
 * Paths are built, and listings parsed, outside the table's lock.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "shared/settings.h"
#include "shared/state.h"
#include "worker/client.h"
#include "worker/relay.h"

ZklSession *zkl_session;

static MemoryContext paths;
static char instance_name[ZKL_INSTANCE_NAME_SIZE];

void
zkl_relay_init(void)
{
	zkl_session = palloc0(sizeof(ZklSession));
	paths = AllocSetContextCreate(TopMemoryContext, "zklock paths", ALLOCSET_DEFAULT_SIZES);
	zkl_relay_reload();
}

void
zkl_relay_reload(void)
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
on_reply(const ZklResponse *response, void *argument)
{
	const ZklAnswer *answer = &response->answer;
	const ZklCall *call = argument;
	ZklNode *queue = NULL;
	ZklReply reply = {.status = answer->status,
					  .failed_op = response->failed_index,
					  .data = answer->data,
					  .data_len = answer->data_len,
					  .child_count = answer->child_count};

	if (answer->lost)
		return;
	if (response->children != NULL)
	{
		reply.queue = queue = palloc(answer->child_count * sizeof(ZklNode));
		reply.queue_len = zkl_node_parse_queue(response->children, answer->child_count, queue);
	}
	for (int i = 0; call->is_write && answer->status == ZKL_OK && i < call->op_count; i++)
	{
		ZklOp *op = zkl_session_op(zkl_session, call, i);

		op->sequence = op->zxid = response->results[i];
	}
	zkl_session_reply(zkl_step_begin(), zkl_session, &reply);
	zkl_step_end();
	if (queue != NULL)
		pfree(queue);
}

static ZklVerb
verb_of(ZklOpKind kind)
{
	switch (kind)
	{
		case ZKL_OP_CHECK:
			return ZKL_VERB_CHECK;
		case ZKL_OP_MAKE_DIRECTORY:
			return ZKL_VERB_CREATE;
		case ZKL_OP_CREATE:
			return ZKL_VERB_CREATE_TICKET;
		case ZKL_OP_WRITE:
			return ZKL_VERB_SET;
		case ZKL_OP_DELETE:
		case ZKL_OP_REMOVE_DIRECTORY:
			return ZKL_VERB_DELETE;
		case ZKL_OP_PING:
			return ZKL_VERB_EXISTS;
		case ZKL_OP_LIST:
		case ZKL_OP_GUARD:
			return ZKL_VERB_LIST;
		case ZKL_OP_UNWATCH_NODE:
			return ZKL_VERB_UNWATCH_DATA;
		case ZKL_OP_UNWATCH_DIRECTORY:
			return ZKL_VERB_UNWATCH_CHILDREN;
		case ZKL_OP_READ_BLOCKER:
		case ZKL_OP_READ_WITNESS:
		case ZKL_OP_READ_DIRECTORY:
			break;
	}
	return ZKL_VERB_GET;
}

static const char *
path_of(const ZklOp *op)
{
	char *path;
	int len;

	if (op->lock == NULL)
		return "/";
	path = MemoryContextAlloc(paths, op->lock->directory_len + 1 + ZKL_NODE_NAME_SIZE);
	len = zkl_key_to_directory(&op->lock->key, path);
	if (op->node[0] != '\0')
	{
		path[len] = '/';
		strlcpy(path + len + 1, op->node, ZKL_NODE_NAME_SIZE);
	}
	return path;
}

static ZklCommand
command_of(const ZklOp *op)
{
	ZklCommand command = {
		.verb = verb_of(op->kind), .path = path_of(op), .version = ZKL_ANY_VERSION};

	if (op->kind == ZKL_OP_MAKE_DIRECTORY)
	{
		command.data = ZKL_DIRECTORY_MARK;
		command.data_len = sizeof(ZKL_DIRECTORY_MARK) - 1;
	}
	else if (op->kind == ZKL_OP_CREATE || op->kind == ZKL_OP_WRITE)
	{
		char *data = MemoryContextAlloc(paths, ZKL_NODE_DATA_SIZE);

		command.data = data;
		command.data_len = zkl_node_format_data(op->flags, instance_name, data);
	}
	return command;
}

static void
send_call(ZklCall *call)
{
	ZklCommand commands[ZKL_BATCH_OPS + ZKL_LOCK_OPS];
	const ZklOp *first = zkl_session_op(zkl_session, call, 0);
	const ZklWatcher *watcher = first->kind == ZKL_OP_LIST ? &directory_watcher : &node_watcher;

	for (int i = 0; i < call->op_count; i++)
		commands[i] = command_of(zkl_session_op(zkl_session, call, i));
	if (call->is_write)
		zkl_client_send_multi(commands, call->op_count, on_reply, call);
	else
		zkl_client_send(commands, first->watch ? watcher : NULL, on_reply, call);
	MemoryContextReset(paths);
}

int64
zkl_relay_run(void)
{
	int64 wake_us = zkl_session_plan(zkl_step_begin(), zkl_session);
	ZklCall *call;

	zkl_step_end();
	while ((call = zkl_session_next_call(zkl_session)) != NULL)
		send_call(call);
	return wake_us;
}

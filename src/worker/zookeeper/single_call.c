/*
 * single_call.c
 *	  Sends one op as a call of its own, and passes on the events of its watch.
 */
#include "postgres.h"

#include "worker/zookeeper/pending_call.h"

int
zkl_client_create_mode(ZklVerb verb)
{
	if (verb == ZKL_VERB_CREATE_TICKET)
		return ZOO_EPHEMERAL_SEQUENTIAL;
	return verb == ZKL_VERB_CREATE_EPHEMERAL ? ZOO_EPHEMERAL : ZOO_PERSISTENT;
}

static void
on_event(zhandle_t *zh, int type, int session_state, const char *path, void *context)
{
	const ZklWatcher *watcher = context;

	if (type != ZOO_SESSION_EVENT && zkl_client_is_connected())
		watcher->changed(path + strlen(zkl_client_chroot), type == ZOO_DELETED_EVENT);
}

static void
on_stat(int code, const struct Stat *stat, const void *context)
{
	zkl_pending_complete(code, context, stat, (ZklReply){0});
}

void
zkl_pending_on_created(int code, const char *path, const struct Stat *stat, const void *context)
{
	on_stat(code, stat, context);
}

static void
on_data(int code, const char *data, int len, const struct Stat *stat, const void *context)
{
	zkl_pending_complete(code, context, stat,
						 (ZklReply){.data = data ? data : "", .data_len = Max(len, 0)});
}

static void
on_children(int code, const struct String_vector *names, const void *context)
{
	zkl_pending_complete(code, context, NULL,
						 (ZklReply){.children = names ? names->data : NULL,
									.child_count = names ? names->count : 0});
}

static int
dispatch(const ZklOp *op, const char *path, void *watcher, ZklPendingCall *pending)
{
	watcher_fn watch = watcher ? on_event : NULL;

	switch (op->verb)
	{
		case ZKL_VERB_CREATE:
		case ZKL_VERB_CREATE_EPHEMERAL:
		case ZKL_VERB_CREATE_TICKET:
			return zoo_acreate2(zkl_client_handle.zk, path, op->data, op->data_len,
								zkl_client_new_acl(), zkl_client_create_mode(op->verb),
								zkl_pending_on_created, pending);
		case ZKL_VERB_SET:
			return zoo_aset(zkl_client_handle.zk, path, op->data, op->data_len, op->version,
							on_stat, pending);
		case ZKL_VERB_DELETE:
			return zoo_adelete(zkl_client_handle.zk, path, op->version, zkl_pending_on_done,
							   pending);
		case ZKL_VERB_EXISTS:
			return zoo_aexists(zkl_client_handle.zk, path, 0, on_stat, pending);
		case ZKL_VERB_GET:
			return zoo_awget(zkl_client_handle.zk, path, watch, watcher, on_data, pending);
		case ZKL_VERB_LIST:
			return zoo_awget_children(zkl_client_handle.zk, path, watch, watcher, on_children,
									  pending);
		case ZKL_VERB_UNWATCH_DATA:
		case ZKL_VERB_UNWATCH_CHILDREN:
			/*
			 * The C client declares the callback parameter as a pointer to a completion function,
			 * but uses it as the function itself.
			 */
			return zoo_aremove_all_watches(zkl_client_handle.zk, path,
										   op->verb == ZKL_VERB_UNWATCH_DATA ? ZWATCHTYPE_DATA
																			 : ZWATCHTYPE_CHILD,
										   0, (void_completion_t *) zkl_pending_on_done, pending);
		case ZKL_VERB_CHECK:
			break;
	}
	return ZUNIMPLEMENTED;
}

void
zkl_client_send(const ZklOp *op, const ZklWatcher *watcher, ZklCallback callback, void *argument)
{
	char buffer[ZKL_FULL_PATH_SIZE];
	ZklPendingCall *pending;

	if (op->verb == ZKL_VERB_CHECK)
	{
		zkl_client_send_multi(op, 1, callback, argument);
		return;
	}
	pending = zkl_pending_add(callback, argument, 0, 0);
	zkl_pending_sent(!zkl_client_is_connected()
						 ? ZINVALIDSTATE
						 : dispatch(op, zkl_client_full_path(op->path, buffer),
									unconstify(ZklWatcher *, watcher), pending),
					 pending);
}

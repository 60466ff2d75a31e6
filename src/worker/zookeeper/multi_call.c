/*
 * multi_call.c
 *	  Sends several writes as one multi, which succeeds or fails as a whole.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "core/check.h"
#include "core/session/session.h"
#include "worker/zookeeper/pending_call.h"

static MemoryContext scratch;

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
	const ZklPendingCall *pending = context;
	int64 results[ZKL_MULTI_OPS];
	ZklReply reply = {.results = results};

	for (int i = pending->count - 1; i >= 0; i--)
	{
		if (code == ZOK)
			results[i] = read_result(&pending->results[i]);
		else if (pending->results[i].err == code)
			reply.failed_op = i;
	}
	zkl_pending_complete(code, context, NULL, reply);
}

/* How many bytes the C client needs for this op's result. */
static Size
result_size(const ZklOp *op)
{
	if (op->verb == ZKL_VERB_CREATE_TICKET)
		return MAXALIGN(strlen(zkl_client_chroot) + strlen(op->path) + sizeof("-2147483648"));
	return op->verb == ZKL_VERB_SET ? sizeof(struct Stat) : 0;
}

static void
init_op(zoo_op_t *zoo_op, const ZklOp *op, char *result)
{
	char buffer[ZKL_FULL_PATH_SIZE];
	const char *path = MemoryContextStrdup(scratch, zkl_client_full_path(op->path, buffer));
	int size = (int) result_size(op);

	if (op->verb == ZKL_VERB_CHECK)
		zoo_check_op_init(zoo_op, path, op->version);
	else if (op->verb == ZKL_VERB_DELETE)
		zoo_delete_op_init(zoo_op, path, op->version);
	else if (op->verb == ZKL_VERB_SET)
		zoo_set_op_init(zoo_op, path, op->data, op->data_len, op->version, (struct Stat *) result);
	else
		zoo_create_op_init(zoo_op, path, op->data, op->data_len, zkl_client_new_acl(),
						   zkl_client_create_mode(op->verb), size > 0 ? result : NULL, size);
}

void
zkl_client_send_multi(const ZklOp *ops, int count, ZklCallback callback, void *argument)
{
	zoo_op_t zoo_ops[ZKL_MULTI_OPS];
	Size extra = 0;
	ZklPendingCall *pending;
	char *result;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "zklock multi", ALLOCSET_DEFAULT_SIZES);
	ZKL_CHECK(count <= (int) lengthof(zoo_ops));
	for (int i = 0; i < count; i++)
		extra += result_size(&ops[i]);
	pending = zkl_pending_add(callback, argument, count, extra);
	result = (char *) &pending->results[count];
	for (int i = 0; i < count; i++)
	{
		init_op(&zoo_ops[i], &ops[i], result);
		result += result_size(&ops[i]);
	}
	zkl_pending_sent(!zkl_client_is_connected() ? ZINVALIDSTATE
												: zoo_amulti(zkl_client_handle.zk, count, zoo_ops,
															 pending->results, on_multi, pending),
					 pending);
	MemoryContextReset(scratch);
}

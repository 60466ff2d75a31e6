/*
 * call.c
 *	  Passes ZooKeeper calls to the worker through this backend's slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "backend/process/slot.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/call.h"
#include "backend/zookeeper/outage.h"
#include "core/check.h"

static void
post(ZklCallKind kind, const ZklOp *ops)
{
	ZklBackendCall *call = &zkl_slot->call;
	int data_len = 0;

	LWLockAcquire(zkl_shared->call_lock, LW_EXCLUSIVE);
	call->id++;
	call->kind = kind;
	for (int i = 0; i < (kind == ZKL_CALL_TWO_WRITES ? 2 : 1); i++)
	{
		ZKL_CHECK(data_len + ops[i].data_len <= ZKL_CALL_DATA_SIZE &&
				  strlen(ops[i].path) < ZKL_PATH_SIZE);
		call->ops[i] = ops[i];
		strlcpy(call->paths[i], ops[i].path, ZKL_PATH_SIZE);
		if (ops[i].data_len > 0)
			memcpy(call->data + data_len, ops[i].data, ops[i].data_len);
		data_len += ops[i].data_len;
	}
	call->overflow = DSM_HANDLE_INVALID;
	call->state = ZKL_CALL_QUEUED;
	dlist_push_tail(&zkl_shared->queued_calls, &call->link);
	zkl_shared->has_queued_calls = true;
	LWLockRelease(zkl_shared->call_lock);
	zkl_process_wake(&zkl_shared->worker);
}

/* The caller holds call_lock. The readers of one peer query share its overflow segment. */
static bool
has_other_readers(dsm_handle overflow)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].call.overflow == overflow)
			return true;
	return false;
}

static void
withdraw(int code, Datum argument)
{
	ZklBackendCall *call = &zkl_slot->call;
	dsm_handle overflow;
	bool is_last_reader;

	LWLockAcquire(zkl_shared->call_lock, LW_EXCLUSIVE);
	overflow = call->overflow;
	call->overflow = DSM_HANDLE_INVALID;
	is_last_reader = overflow != DSM_HANDLE_INVALID && !has_other_readers(overflow);
	if (call->state == ZKL_CALL_QUEUED)
		dlist_delete(&call->link);
	call->state = ZKL_CALL_IDLE;
	zkl_shared->has_queued_calls = !dlist_is_empty(&zkl_shared->queued_calls);
	LWLockRelease(zkl_shared->call_lock);
	if (is_last_reader)
		dsm_unpin_segment(overflow);
}

static ZklReply
copy_reply(void)
{
	const ZklBackendCall *call = &zkl_slot->call;
	ZklReply reply = call->reply;
	char *data = palloc(reply.data_len + 1);
	dsm_segment *segment = call->overflow != DSM_HANDLE_INVALID ? dsm_attach(call->overflow) : NULL;

	memcpy(data, segment ? dsm_segment_address(segment) : call->data, reply.data_len);
	data[reply.data_len] = '\0';
	reply.data = data;
	if (segment != NULL)
		dsm_detach(segment);
	return reply;
}

ZklReply
zkl_call_make(ZklCallKind kind, const ZklOp *op, int64 began_us)
{
	/* These calls queue in the worker. That wait is no outage as long as the queue advances. */
	bool takes_turns = kind == ZKL_CALL_PEER_QUERY || kind == ZKL_CALL_BULK_READ;
	ZklReply reply;

	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	{
		post(kind, op);
		while (zkl_slot->call.state != ZKL_CALL_REPLIED)
			zkl_wait_for_reply(takes_turns ? zkl_later(began_us, zkl_shared->reads_advanced_us)
										   : began_us);
		reply = copy_reply();
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	withdraw(0, 0);
	if (zkl_slot->call.found_no_room)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("zklock has no shared memory segment for a long answer"),
				errhint("Retry when fewer parallel queries run, or see the server's log."));
	return reply;
}

ZklReply
zkl_call_repeat(ZklCallKind kind, const ZklOp *op)
{
	int64 began_us = zkl_now_us();
	ZklReply reply;

	do
		reply = zkl_call_make(kind, op, began_us);
	while (reply.lost);
	return reply;
}

static ZklReply
make_quietly(ZklCallKind kind, const ZklOp *op, int64 until_us)
{
	ZklBackendCall *call = &zkl_slot->call;
	ZklReply reply = {.status = ZKL_OTHER_ERROR};

	post(kind, op);
	while (call->state != ZKL_CALL_REPLIED && zkl_wait_quietly(until_us))
		continue;
	SetLatch(MyLatch);
	if (call->state == ZKL_CALL_REPLIED && call->overflow == DSM_HANDLE_INVALID)
		reply = call->reply;
	reply.data = call->data;
	withdraw(0, 0);
	return reply;
}

ZklReply
zkl_call_make_quietly(const ZklOp *op, int64 until_us)
{
	return make_quietly(ZKL_CALL_OP, op, until_us);
}

ZklPipeline
zkl_pipeline_begin(void)
{
	return (ZklPipeline){.failures = zkl_slot->call.pipeline_failures};
}

void
zkl_pipeline_send(ZklPipeline *pipeline, const ZklOp *op, int64 until_us)
{
	ZklReply reply = make_quietly(ZKL_CALL_PIPELINED, op, until_us);

	pipeline->is_broken |= reply.lost || reply.status != ZKL_OK;
}

bool
zkl_pipeline_await(const ZklPipeline *pipeline, int64 until_us)
{
	const ZklBackendCall *call = &zkl_slot->call;

	while (!pipeline->is_broken && call->pipelined > 0 && zkl_wait_quietly(until_us))
		continue;
	SetLatch(MyLatch);
	return !pipeline->is_broken && call->pipelined == 0 &&
		   call->pipeline_failures == pipeline->failures;
}

char **
zkl_call_take_names(ZklText *data, int *count)
{
	const char *end = data->bytes + data->len;
	const char *at = data->bytes;
	char **names;

	for (*count = 0; at < end && *at != '\0'; at += strlen(at) + 1)
		++*count;
	names = palloc(*count * sizeof(char *));
	at = data->bytes;
	for (int i = 0; i < *count; i++, at += strlen(at) + 1)
		names[i] = unconstify(char *, at);
	at += at < end;
	*data = (ZklText){at, (int) (end - at)};
	return names;
}

ZklReply
zkl_call_take_read(ZklText *data)
{
	ZklReadHeader header;
	const char *bytes = data->bytes + sizeof(header);

	memcpy(&header, data->bytes, sizeof(header));
	*data = (ZklText){bytes + header.data_len, data->len - (int) sizeof(header) - header.data_len};
	return (ZklReply){.status = header.status,
					  .version = header.version,
					  .data = bytes,
					  .data_len = header.data_len};
}

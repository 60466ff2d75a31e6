/*
 * backend_calls.c
 *	  Takes the backends' ZooKeeper calls from their queue, sends them, and leaves each reply in its
 *	  backend's slot.
 *
 * A backend that is cancelled may ask again at once, and a call that was sent cannot be taken back.
 * So only a few calls are in flight at a time, since grants and heartbeats wait behind them. The
 * rest stay in the queue, from which their backends can withdraw them.
 */
#include "postgres.h"

#include "utils/resowner.h"

#include "core/check.h"
#include "shared/state.h"
#include "worker/backend_calls.h"
#include "worker/lock/roots.h"
#include "worker/peers/queries.h"
#include "worker/zookeeper/batch_read.h"
#include "worker/zookeeper/client.h"

#define CALLS_AT_ONCE 64
#define BULK_READS_AT_ONCE 1

typedef struct Sender
{
	ZklSlot *slot;
	uint64 id;
	bool is_bulk;
} Sender;

/* A backend that waits for the answers to a peer query. */
typedef struct Reader
{
	Sender sender;
	ZklQueryHandle *query; /* NULL if there is none */
} Reader;

static int calls_in_flight;
static int bulk_reads_in_flight;
static Reader *readers; /* one for each slot */
static int reader_count;

/* NULL if there is no room. A ZooKeeper callback must not throw, so the reason is only logged. */
static dsm_segment *
try_create_segment(Size size)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "zklock reply");
	dsm_segment *volatile segment = NULL;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		segment = dsm_create(size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
		if (segment != NULL)
			dsm_pin_mapping(segment);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		EmitErrorReport();
		FlushErrorState();
	}
	PG_END_TRY();

	/* A failed dsm_create leaves a descriptor behind, which this releases. */
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	CurrentResourceOwner = caller;
	ResourceOwnerDelete(owner);
	return segment;
}

/* The segment stays pinned until each backend has read it, or given up. */
static dsm_handle
put_in_segment(const ZklReply *reply)
{
	dsm_segment *segment = try_create_segment(reply->data_len);
	dsm_handle handle;

	if (segment == NULL)
		return DSM_HANDLE_INVALID;
	memcpy(dsm_segment_address(segment), reply->data, reply->data_len);
	handle = dsm_segment_handle(segment);
	dsm_pin_segment(segment);
	dsm_detach(segment);
	return handle;
}

/*
 * Does the backend still wait for this reply? Exact under call_lock. Without the lock, only false
 * is certain, since a call that was given up is never awaited again.
 */
static bool
is_awaited(const Sender *sender)
{
	return sender->slot->call.state == ZKL_CALL_SENT && sender->slot->call.id == sender->id;
}

static void
deliver(const Sender *senders, int count, ZklReply reply)
{
	bool fits = reply.data_len <= ZKL_CALL_DATA_SIZE;
	dsm_handle overflow = fits ? DSM_HANDLE_INVALID : put_in_segment(&reply);
	bool found_no_room = !fits && overflow == DSM_HANDLE_INVALID;
	bool is_taken = false;

	if (found_no_room)
		reply = (ZklReply){.status = ZKL_OTHER_ERROR};
	LWLockAcquire(zkl_shared->call_lock, LW_EXCLUSIVE);
	for (int i = 0; i < count; i++)
	{
		ZklBackendCall *call = &senders[i].slot->call;

		if (!is_awaited(&senders[i]))
			continue;
		if (fits && reply.data_len > 0)
			memcpy(call->data, reply.data, reply.data_len);
		call->reply = reply;
		call->overflow = overflow;
		call->found_no_room = found_no_room;
		call->state = ZKL_CALL_REPLIED;
		is_taken = true;
	}
	LWLockRelease(zkl_shared->call_lock);
	for (int i = 0; i < count && is_taken; i++)
		SetLatch(senders[i].slot->latch);
	if (!is_taken && overflow != DSM_HANDLE_INVALID)
		dsm_unpin_segment(overflow);
}

static void
on_reply(const ZklReply *reply, void *argument)
{
	Sender *sender = argument;

	--*(sender->is_bulk ? &bulk_reads_in_flight : &calls_in_flight);
	if (sender->is_bulk && !reply->lost)
		zkl_shared->reads_advanced_us = zkl_now_us();
	if (is_awaited(sender))
		deliver(sender, 1, *reply);
	pfree(sender);
}

static void
on_pipelined(const ZklReply *reply, void *argument)
{
	ZklSlot *slot = argument;

	calls_in_flight--;
	slot->call.pipeline_failures += reply->lost || reply->status != ZKL_OK;
	if (--slot->call.pipelined == 0)
		SetLatch(slot->latch);
}

static void
start_pipelined(Sender sender, const ZklBackendCall *call)
{
	calls_in_flight++;
	sender.slot->call.pipelined++;
	zkl_client_send(call->ops, NULL, on_pipelined, sender.slot);
	deliver(&sender, 1, (ZklReply){0});
}

static void
forget_reader(Reader *reader)
{
	reader->query = NULL;
	reader_count--;
}

static void
cancel_reader(Reader *reader)
{
	zkl_query_cancel(reader->query);
	forget_reader(reader);
}

/* Serves all readers of the query at once, so that a long answer is copied only once. */
static void
on_query_answered(const ZklReply *reply, void *argument)
{
	Reader *first = argument;
	Sender *senders = palloc(reader_count * sizeof(Sender));
	int count = 0;

	for (Reader *reader = readers; reader < readers + zkl_shared->slot_count; reader++)
	{
		if (reader->query == NULL || !zkl_query_shares_answer(first->query, reader->query))
			continue;
		if (is_awaited(&reader->sender))
			senders[count++] = reader->sender;
		if (reader != first)
			cancel_reader(reader);
	}
	forget_reader(first);
	if (count > 0)
		deliver(senders, count, *reply);
	pfree(senders);
}

static void
start_query(Sender sender, const ZklBackendCall *call)
{
	Reader *reader = &readers[sender.slot - zkl_shared->slots];
	ZklMessage message;

	ZKL_CHECK(zkl_message_read((ZklText){call->data, call->ops[0].data_len}, &message));
	if (reader->query != NULL)
		cancel_reader(reader);
	*reader = (Reader){sender, zkl_query_start(&message.question, on_query_answered, reader)};
	reader_count++;
}

static void
start_call(Sender taken, ZklBackendCall *call)
{
	Sender *sender = palloc(sizeof(Sender));

	*sender = taken;
	++*(sender->is_bulk ? &bulk_reads_in_flight : &calls_in_flight);
	switch (call->kind)
	{
		case ZKL_CALL_OP:
			zkl_client_send(call->ops, NULL, on_reply, sender);
			break;
		case ZKL_CALL_TWO_WRITES:
			zkl_client_send_multi(call->ops, 2, on_reply, sender);
			break;
		case ZKL_CALL_FEW_READS:
		case ZKL_CALL_BULK_READ:
			zkl_batch_read_start(call->ops, on_reply, sender);
			break;
		case ZKL_CALL_PREPARE_ROOT:
			zkl_roots_prepare(call->paths[0], on_reply, sender);
			break;
		case ZKL_CALL_PEER_QUERY:
		case ZKL_CALL_PIPELINED:
			ZKL_CHECK(false);
	}
}

void
zkl_backend_calls_init(void)
{
	readers = palloc0(zkl_shared->slot_count * sizeof(Reader));
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];

		if (slot->call.pipelined > 0)
		{
			slot->call.pipeline_failures++;
			slot->call.pipelined = 0;
			SetLatch(slot->latch);
		}
		if (slot->call.state == ZKL_CALL_SENT)
			deliver(&(Sender){.slot = slot, .id = slot->call.id}, 1, (ZklReply){.lost = true});
	}
}

/* Returns the oldest queued call that may be sent now, or NULL. The caller holds call_lock. */
static ZklBackendCall *
find_next(void)
{
	dlist_iter each;

	dlist_foreach(each, &zkl_shared->queued_calls)
	{
		ZklBackendCall *call = dlist_container(ZklBackendCall, link, each.cur);

		if (call->kind == ZKL_CALL_BULK_READ
				? bulk_reads_in_flight < BULK_READS_AT_ONCE
				: call->kind == ZKL_CALL_PEER_QUERY || calls_in_flight < CALLS_AT_ONCE)
			return call;
	}
	return NULL;
}

/* Dequeues the next call, as a copy: its backend may give up on the call and reuse the slot. */
static bool
take(Sender *sender, ZklBackendCall *copy)
{
	ZklBackendCall *call;

	LWLockAcquire(zkl_shared->call_lock, LW_EXCLUSIVE);
	call = find_next();
	if (call != NULL)
	{
		dlist_delete(&call->link);
		call->state = ZKL_CALL_SENT;
		memcpy(copy, call, sizeof(ZklBackendCall));
		for (int i = 0; i < ZKL_CALL_OPS; i++)
		{
			copy->ops[i].path = copy->paths[i];
			copy->ops[i].data = copy->data + i * copy->ops[0].data_len;
		}
		*sender = (Sender){ZKL_CONTAINER(ZklSlot, call, call), call->id,
						   call->kind == ZKL_CALL_BULK_READ};
	}
	zkl_shared->has_queued_calls = !dlist_is_empty(&zkl_shared->queued_calls);
	LWLockRelease(zkl_shared->call_lock);
	return call != NULL;
}

void
zkl_backend_calls_work(void)
{
	ZklBackendCall call;
	Sender sender;

	/*
	 * Take at most as many calls as there are slots. Any further call was queued during this round
	 * and has set the latch, so the next round takes it.
	 */
	for (int i = 0;
		 i < zkl_shared->slot_count && zkl_shared->has_queued_calls && take(&sender, &call); i++)
	{
		if (call.kind == ZKL_CALL_PEER_QUERY)
			start_query(sender, &call);
		else if (call.kind == ZKL_CALL_PIPELINED)
			start_pipelined(sender, &call);
		else
			start_call(sender, &call);
	}
	for (int i = 0; i < zkl_shared->slot_count && reader_count > 0; i++)
		if (readers[i].query != NULL && !is_awaited(&readers[i].sender))
			cancel_reader(&readers[i]);
}

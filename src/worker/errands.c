/*
 * errands.c
 *	  Takes errands from their queue, sends them, and leaves each answer in its backend's slot.
 *
 * A backend that is cancelled asks again at once, and a call that was sent cannot be taken back.
 * So only a few are in flight, ahead of grants and heartbeats. The rest stay in the queue, from
 * which their backends can withdraw them.
 */
#include "postgres.h"

#include "utils/resowner.h"

#include "core/check.h"
#include "shared/state.h"
#include "worker/client.h"
#include "worker/errands.h"
#include "worker/listings.h"
#include "worker/poll.h"
#include "worker/roots.h"

#define CALLS_AT_ONCE 64
#define LISTINGS_AT_ONCE 1

typedef struct Sender
{
	ZklSlot *slot;
	uint64 id;
	bool is_listing;
} Sender;

/* A backend that waits for a poll. */
typedef struct Reader
{
	Sender sender;
	ZklPoll *poll; /* NULL if there is none */
} Reader;

static int calls_in_flight;
static int listings_in_flight;
static Reader *readers; /* one for each slot */
static int reader_count;

/* NULL if there is no room. A ZooKeeper callback must not throw, so the reason is only logged. */
static dsm_segment *
try_create_segment(Size size)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "zklock answer");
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

	/* A failure leaves a descriptor behind. */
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

/* Exact under the errand lock. Without it, a false is still final. */
static bool
is_awaited(const Sender *sender)
{
	return sender->slot->errand.state == ZKL_ERRAND_SENT && sender->slot->errand.id == sender->id;
}

static void
deliver(const Sender *senders, int count, ZklReply reply)
{
	bool fits = reply.data_len <= ZKL_ERRAND_DATA_SIZE;
	dsm_handle overflow = fits ? DSM_HANDLE_INVALID : put_in_segment(&reply);
	bool found_no_room = !fits && overflow == DSM_HANDLE_INVALID;
	bool is_taken = false;

	if (found_no_room)
		reply = (ZklReply){.status = ZKL_OTHER_ERROR};
	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	for (int i = 0; i < count; i++)
	{
		ZklErrand *errand = &senders[i].slot->errand;

		if (!is_awaited(&senders[i]))
			continue;
		if (fits && reply.data_len > 0)
			memcpy(errand->data, reply.data, reply.data_len);
		errand->reply = reply;
		errand->overflow = overflow;
		errand->found_no_room = found_no_room;
		errand->state = ZKL_ERRAND_ANSWERED;
		is_taken = true;
	}
	LWLockRelease(zkl_shared->errand_lock);
	for (int i = 0; i < count && is_taken; i++)
		SetLatch(senders[i].slot->latch);
	if (!is_taken && overflow != DSM_HANDLE_INVALID)
		dsm_unpin_segment(overflow);
}

static void
on_answer(const ZklReply *reply, void *argument)
{
	Sender *sender = argument;

	--*(sender->is_listing ? &listings_in_flight : &calls_in_flight);
	if (sender->is_listing && !reply->lost)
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
	slot->errand.pipeline_failures += reply->lost || reply->status != ZKL_OK;
	if (--slot->errand.pipelined == 0)
		SetLatch(slot->latch);
}

static void
start_pipelined(Sender sender, const ZklErrand *errand)
{
	calls_in_flight++;
	sender.slot->errand.pipelined++;
	zkl_client_send(&errand->op, NULL, on_pipelined, sender.slot);
	deliver(&sender, 1, (ZklReply){0});
}

static void
forget_reader(Reader *reader)
{
	reader->poll = NULL;
	reader_count--;
}

static void
cancel_reader(Reader *reader)
{
	zkl_poll_cancel(reader->poll);
	forget_reader(reader);
}

/* Serves all readers of the query at once, so that a long answer is copied only once. */
static void
on_polled(const ZklReply *reply, void *argument)
{
	Reader *first = argument;
	Sender *senders = palloc(reader_count * sizeof(Sender));
	int count = 0;

	for (Reader *reader = readers; reader < readers + zkl_shared->slot_count; reader++)
	{
		if (reader->poll == NULL || !zkl_poll_shares_answer(first->poll, reader->poll))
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
start_poll(Sender sender, const ZklErrand *errand)
{
	Reader *reader = &readers[sender.slot - zkl_shared->slots];
	ZklLetter letter;

	ZKL_CHECK(zkl_letter_read((ZklText){errand->data, errand->op.data_len}, &letter));
	if (reader->poll != NULL)
		cancel_reader(reader);
	*reader = (Reader){sender, zkl_poll_start(&letter.question, on_polled, reader)};
	reader_count++;
}

static void
start_call(Sender taken, ZklErrand *errand)
{
	Sender *sender = palloc(sizeof(Sender));

	*sender = taken;
	++*(sender->is_listing ? &listings_in_flight : &calls_in_flight);
	switch (errand->kind)
	{
		case ZKL_ERRAND_COMMAND:
			zkl_client_send(&errand->op, NULL, on_answer, sender);
			break;
		case ZKL_ERRAND_LISTINGS:
			zkl_listings_start(&errand->op, on_answer, sender);
			break;
		case ZKL_ERRAND_PREPARE_ROOT:
			zkl_roots_prepare(errand->path, on_answer, sender);
			break;
		case ZKL_ERRAND_POLL:
		case ZKL_ERRAND_PIPELINED:
			ZKL_CHECK(false);
	}
}

void
zkl_errands_init(void)
{
	readers = palloc0(zkl_shared->slot_count * sizeof(Reader));
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];

		if (slot->errand.pipelined > 0)
		{
			slot->errand.pipeline_failures++;
			slot->errand.pipelined = 0;
			SetLatch(slot->latch);
		}
		if (slot->errand.state == ZKL_ERRAND_SENT)
			deliver(&(Sender){.slot = slot, .id = slot->errand.id}, 1, (ZklReply){.lost = true});
	}
}

/* Under the errand lock: the oldest for which there is room, or NULL. */
static ZklErrand *
find_next(void)
{
	dlist_iter each;

	dlist_foreach(each, &zkl_shared->errands)
	{
		ZklErrand *errand = dlist_container(ZklErrand, link, each.cur);

		if (errand->kind == ZKL_ERRAND_LISTINGS
				? listings_in_flight < LISTINGS_AT_ONCE
				: errand->kind == ZKL_ERRAND_POLL || calls_in_flight < CALLS_AT_ONCE)
			return errand;
	}
	return NULL;
}

/* It is copied, since its backend may give up on it and reuse the slot. */
static bool
take(Sender *sender, ZklErrand *copy)
{
	ZklErrand *errand;

	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	errand = find_next();
	if (errand != NULL)
	{
		dlist_delete(&errand->link);
		errand->state = ZKL_ERRAND_SENT;
		memcpy(copy, errand, sizeof(ZklErrand));
		copy->op.path = copy->path;
		copy->op.data = copy->data;
		*sender = (Sender){ZKL_CONTAINER(ZklSlot, errand, errand), errand->id,
						   errand->kind == ZKL_ERRAND_LISTINGS};
	}
	zkl_shared->has_errands = !dlist_is_empty(&zkl_shared->errands);
	LWLockRelease(zkl_shared->errand_lock);
	return errand != NULL;
}

void
zkl_errands_run(void)
{
	ZklErrand errand;
	Sender sender;

	/* More than one for each slot have come during this round, and have set the latch. */
	for (int i = 0; i < zkl_shared->slot_count && zkl_shared->has_errands && take(&sender, &errand);
		 i++)
	{
		if (errand.kind == ZKL_ERRAND_POLL)
			start_poll(sender, &errand);
		else if (errand.kind == ZKL_ERRAND_PIPELINED)
			start_pipelined(sender, &errand);
		else
			start_call(sender, &errand);
	}
	for (int i = 0; i < zkl_shared->slot_count && reader_count > 0; i++)
		if (readers[i].poll != NULL && !is_awaited(&readers[i].sender))
			cancel_reader(&readers[i]);
}

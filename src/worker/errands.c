/*
 * errands.c
 *	  Takes errands from their queue, sends them, and leaves each answer in its backend's slot.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/resowner.h"

#include "core/check.h"
#include "shared/state.h"
#include "worker/client.h"
#include "worker/errands.h"
#include "worker/listings.h"
#include "worker/poll.h"
#include "worker/roots.h"

typedef struct Sender
{
	ZklSlot *slot;
	uint64 id;
} Sender;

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

/* The segment stays pinned until the backend has read it, or given up. */
static dsm_handle
put_in_segment(const ZklAnswer *answer)
{
	dsm_segment *segment = try_create_segment(answer->data_len);
	dsm_handle handle;

	if (segment == NULL)
		return DSM_HANDLE_INVALID;
	memcpy(dsm_segment_address(segment), answer->data, answer->data_len);
	handle = dsm_segment_handle(segment);
	dsm_pin_segment(segment);
	dsm_detach(segment);
	return handle;
}

static void
deliver(const Sender *sender, ZklAnswer answer)
{
	ZklErrand *errand = &sender->slot->errand;
	bool fits = answer.data_len <= ZKL_ERRAND_DATA_SIZE;
	dsm_handle overflow = fits ? DSM_HANDLE_INVALID : put_in_segment(&answer);
	bool is_awaited;

	if (!fits && overflow == DSM_HANDLE_INVALID)
		answer = (ZklAnswer){.status = ZKL_OTHER_ERROR, .found_no_room = true};
	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	is_awaited = errand->id == sender->id && errand->state == ZKL_ERRAND_SENT;
	if (is_awaited)
	{
		if (fits && answer.data_len > 0)
			memcpy(errand->data, answer.data, answer.data_len);
		errand->answer = answer;
		errand->overflow = overflow;
		errand->state = ZKL_ERRAND_ANSWERED;
	}
	LWLockRelease(zkl_shared->errand_lock);
	if (is_awaited)
		SetLatch(sender->slot->latch);
	else if (overflow != DSM_HANDLE_INVALID)
		dsm_unpin_segment(overflow);
}

static void
on_answer(const ZklResponse *response, void *sender)
{
	ZklAnswer answer = response->answer;
	StringInfoData names = {0};

	if (response->children != NULL)
	{
		initStringInfo(&names);
		for (int i = 0; i < answer.child_count; i++)
			appendBinaryStringInfo(&names, response->children[i],
								   (int) strlen(response->children[i]) + 1);
		answer.data = names.data;
		answer.data_len = names.len;
	}
	deliver(sender, answer);
	if (names.data != NULL)
		pfree(names.data);
	pfree(sender);
}

void
zkl_errands_init(void)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		ZklSlot *slot = &zkl_shared->slots[i];

		if (slot->errand.state == ZKL_ERRAND_SENT)
			deliver(&(Sender){slot, slot->errand.id}, (ZklAnswer){.lost = true});
	}
}

/* It is copied, since its backend may give up on it and reuse the slot. */
static bool
take(Sender *sender, ZklErrand *copy)
{
	bool found;

	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	found = !dlist_is_empty(&zkl_shared->errands);
	if (found)
	{
		ZklErrand *errand =
			dlist_container(ZklErrand, link, dlist_pop_head_node(&zkl_shared->errands));

		errand->state = ZKL_ERRAND_SENT;
		memcpy(copy, errand, sizeof(ZklErrand));
		*sender = (Sender){ZKL_CONTAINER(ZklSlot, errand, errand), errand->id};
	}
	zkl_shared->has_errands = !dlist_is_empty(&zkl_shared->errands);
	LWLockRelease(zkl_shared->errand_lock);
	return found;
}

void
zkl_errands_run(void)
{
	ZklErrand errand;
	ZklLetter letter;
	Sender taken;

	while (zkl_shared->has_errands && take(&taken, &errand))
	{
		Sender *sender = palloc(sizeof(Sender));

		*sender = taken;
		errand.command.path = errand.path;
		errand.command.data = errand.data;
		switch (errand.kind)
		{
			case ZKL_ERRAND_COMMAND:
				zkl_client_send(&errand.command, NULL, on_answer, sender);
				break;
			case ZKL_ERRAND_POLL:
				ZKL_CHECK(
					zkl_letter_read((ZklText){errand.data, errand.command.data_len}, &letter));
				zkl_poll_start(&letter.question, on_answer, sender);
				break;
			case ZKL_ERRAND_LISTINGS:
				zkl_listings_start(&errand.command, on_answer, sender);
				break;
			case ZKL_ERRAND_PREPARE_ROOT:
				zkl_roots_prepare(errand.path, on_answer, sender);
				break;
		}
	}
}

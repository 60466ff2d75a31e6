/*
 * instance_snapshot.c
 *	  Writes this instance, and its holders and waiters, as the frames of a snapshot.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/timestamp.h"

#include "core/lock/ticket.h"
#include "core/release.h"
#include "shared/peers/instance_snapshot.h"
#include "shared/requests.h"
#include "shared/settings.h"
#include "shared/state.h"

#define REQUEST_BYTES                                                                              \
	(3 * ZKL_FRAME_OVERHEAD + ZKL_ROOT_MAX + ZKL_NAME_MAX + 3 * NAMEDATALEN + ZKL_NODE_NAME_SIZE)

typedef struct Walk
{
	StringInfo out;
	const ZklQuestion *question;
	int64 clock_offset_us; /* from our clock to timestamps */
	const ZklLock *lock;   /* of the last entry in this slice */
	const ZklOwner *owner;
} Walk;

void
zkl_snapshot_append(StringInfo out, ZklFrame frame)
{
	enlargeStringInfo(out, zkl_frame_bound(&frame));
	out->len += zkl_frame_write(&frame, out->data + out->len);
}

ZklInstance
zkl_snapshot_instance(char *name)
{
	const ZklTable *table = zkl_shared->table;
	ZklInstance instance = {.answered = true, .release = zkl_text(ZKL_RELEASE)};
	uint64 *counters = instance.counters;

	zkl_settings_instance_name(name);
	instance.name = zkl_text(name);
	for (int counter = 0; counter < ZKL_COUNTERS; counter++)
		counters[counter] = zkl_shared->counters[counter];
	for (int i = 0; i < zkl_shared->slot_count; i++)
		for (int counter = 0; counter < ZKL_COUNTERS; counter++)
			counters[counter] += zkl_shared->slots[i].activity.counters[counter];
	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	instance.session = table->session;
	for (int i = 0; i < zkl_shared->slot_count; i++)
		counters[ZKL_COUNT_HELD] += zkl_shared->slots[i].owner.held;
	counters[ZKL_COUNT_WAITING] = table->request_pool.used - counters[ZKL_COUNT_HELD];
	counters[ZKL_COUNT_PATH_BYTES] = table->path_bytes - table->idle_path_bytes;
	LWLockRelease(zkl_shared->table_lock);
	counters[ZKL_COUNT_MAX_LOCKS] = zkl_settings.max_locks;
	counters[ZKL_COUNT_PATH_BUDGET] = ZKL_PATH_BUDGET;
	return instance;
}

/*
 * Might this backend be waiting? Only then can its holds be in a cycle. A parallel worker waits on
 * its leader's behalf, so any backend in a lock group counts.
 */
static bool
may_wait(ZklOwner *owner)
{
	const ZklSlot *slot = ZKL_CONTAINER(ZklSlot, owner, owner);
	const PGPROC *process = ZKL_CONTAINER(PGPROC, procLatch, slot->latch);

	return slot->activity.waits_for != 0 || slot->activity.replication.is_waiting ||
		   process->waitLock != NULL || process->lockGroupLeader != NULL;
}

static bool
is_asked_for(const ZklQuestion *question, const ZklRequest *request, const ZklEntry *entry)
{
	const ZklTicket *ticket = request->ticket;

	if (question->topic == ZKL_ASK_LOCK)
		return zkl_text_compare(question->root, entry->root) == 0 &&
			   zkl_text_compare(question->name, entry->name) == 0;
	if (question->topic == ZKL_ASK_WAITS)
		return (question->awaited & zkl_question_lock_bit(&ticket->lock->key)) != 0 ||
			   !entry->granted || (may_wait(request->owner) && zkl_requests_may_be_awaited(ticket));
	if (question->topic == ZKL_ASK_TO_TERMINATE)
		return request->id == question->request && entry->granted;
	return true;
}

static ZklFrame
backend_frame(const ZklActivity *activity)
{
	return zkl_snapshot_backend_frame(
		&(ZklBackend){activity->pid, activity->role, zkl_text(activity->user),
					  zkl_text(activity->database), zkl_text(activity->application)});
}

static void
append_context(Walk *walk, const ZklRequest *request, const ZklEntry *entry)
{
	const ZklActivity *activity = &ZKL_CONTAINER(ZklSlot, owner, request->owner)->activity;

	if (walk->lock != request->ticket->lock)
		zkl_snapshot_append(walk->out, zkl_snapshot_lock_frame(entry));
	if (walk->owner != request->owner)
		zkl_snapshot_append(walk->out, backend_frame(activity));
	walk->lock = request->ticket->lock;
	walk->owner = request->owner;
}

static void
append_request(void *argument, const ZklRequest *request)
{
	Walk *walk = argument;
	const ZklSlot *slot = ZKL_CONTAINER(ZklSlot, owner, request->owner);
	const ZklActivity *activity = &slot->activity;
	const ZklTicket *ticket = request->ticket;
	const ZklKey *key = &ticket->lock->key;
	char node_name[ZKL_NODE_NAME_SIZE];
	ZklEntry entry = {.root = {key->bytes, key->root_len},
					  .name = {zkl_key_name(key), key->name_len},
					  .id = request->id,
					  .sequence = ZKL_UNPLACED,
					  .since = request->since_us + walk->clock_offset_us,
					  .terminated_at = slot->terminated_at,
					  .mode = request->mode,
					  .permits = ticket->permits,
					  .granted = request->outcome == ZKL_GRANTED,
					  .counts = {request->counts[0], request->counts[1]}};

	if (!is_asked_for(walk->question, request, &entry))
		return;
	entry.alone =
		entry.granted && ticket->mode == ZKL_EXCLUSIVE && zkl_requests_ticket_is_last(ticket);
	entry.sleeps = !entry.granted && activity->waits_for == request->id;
	if (entry.sleeps)
	{
		entry.since = activity->waits_since;
		entry.counts[activity->wait_scope] = 1;
	}
	if (ticket->place.state == ZKL_TICKET_QUEUED)
		entry.sequence = ticket->place.sequence;
	if (ticket->place.state == ZKL_TICKET_QUEUED && walk->question->topic != ZKL_ASK_WAITS)
	{
		ZklNode node = zkl_ticket_node(zkl_shared->table, ticket);

		zkl_node_format(&node, node_name);
		entry.ticket = zkl_text(node_name);
	}
	append_context(walk, request, &entry);
	zkl_snapshot_append(walk->out, zkl_snapshot_entry_frame(&entry));
}

/* A backend that waits for replication outside the queue has no request. */
static void
append_replication_wait(StringInfo out, const ZklActivity *activity)
{
	const ZklReplicationWait *wait = &activity->replication;

	enlargeStringInfo(out, REQUEST_BYTES + ZKL_INSTANCE_NAME_SIZE);
	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	if (wait->is_aside)
	{
		ZklEntry entry = {.root = {wait->key.bytes, wait->key.root_len},
						  .name = {zkl_key_name(&wait->key), wait->key.name_len},
						  .upstream = zkl_text(wait->upstream),
						  .sequence = ZKL_UNPLACED,
						  .since = wait->since,
						  .mode = wait->mode,
						  .permits = wait->permits};

		entry.counts[wait->scope] = 1;
		zkl_snapshot_append(out, zkl_snapshot_lock_frame(&entry));
		zkl_snapshot_append(out, backend_frame(activity));
		zkl_snapshot_append(out, zkl_snapshot_entry_frame(&entry));
	}
	LWLockRelease(zkl_shared->table_lock);
}

static void
begin_snapshot(StringInfo out, const ZklQuestion *question, ZklSnapshotCursor *cursor)
{
	char name[ZKL_INSTANCE_NAME_SIZE];
	ZklInstance instance = zkl_snapshot_instance(name);

	zkl_snapshot_append(out, zkl_snapshot_instance_frame(&instance));
	for (int i = 0; i < zkl_shared->slot_count && question->topic == ZKL_ASK_ALL; i++)
		if (zkl_shared->slots[i].activity.replication.is_waiting)
			append_replication_wait(out, &zkl_shared->slots[i].activity);
	cursor->has_begun = true;
	cursor->is_done = question->topic != ZKL_ASK_ALL && question->topic != ZKL_ASK_LOCK &&
					  question->topic != ZKL_ASK_WAITS && question->topic != ZKL_ASK_TO_TERMINATE;
}

void
zkl_snapshot_continue(StringInfo out, const ZklQuestion *question, ZklSnapshotCursor *cursor,
					  int enough)
{
	int64 clock_offset_us = GetCurrentTimestamp() - zkl_now_us();

	if (!cursor->has_begun)
		begin_snapshot(out, question, cursor);
	for (; !cursor->is_done && out->len <= enough; cursor->next_request += ZKL_SLICE_REQUESTS)
	{
		Walk walk = {.out = out, .question = question, .clock_offset_us = clock_offset_us};

		/* Reserve the room now, so that nothing is allocated under the table's lock. */
		enlargeStringInfo(out, ZKL_SLICE_REQUESTS * REQUEST_BYTES);
		cursor->is_done = !zkl_requests_visit_slice(cursor->next_request, append_request, &walk);
	}
}

void
zkl_snapshot_take(StringInfo out, const ZklQuestion *question)
{
	zkl_snapshot_continue(out, question, &(ZklSnapshotCursor){0}, PG_INT32_MAX);
}

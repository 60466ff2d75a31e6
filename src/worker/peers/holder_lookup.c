/*
 * holder_lookup.c
 *	  Reads a lock's queue, and asks only the instance at its head for the holder.
 *
 * The waiters for one lock share a lookup, and reuse its result for a moment. The result may thus
 * be stale, so their messages say "last seen".
 */
#include "postgres.h"

#include "shared/state.h"
#include "worker/deadlock/wait_reports.h"
#include "worker/peers/holder_lookup.h"
#include "worker/peers/queries.h"

#define LOOKUPS 8
#define RESULT_LASTS_US (250 * ZKL_MS)

typedef struct Lookup
{
	bool is_running;
	int64 finished_us; /* 0 if it has never finished */
	int other_tickets; /* granted tickets, other than those of the instance that is asked */
	ZklHolders holders;
	ZklKey key;
} Lookup;

static Lookup lookups[LOOKUPS];

static void
finish(Lookup *lookup)
{
	lookup->is_running = false;
	lookup->finished_us = zkl_now_us();
	zkl_shared->wants_holders = true;
}

static void
on_answered(const ZklReply *reply, void *argument)
{
	Lookup *lookup = argument;
	ZklHolders *holders = &lookup->holders;
	ZklText data = {reply->data, reply->data_len};
	void *memory = palloc(zkl_cluster_snapshot_size(data));
	ZklClusterSnapshot cluster;

	zkl_cluster_snapshot_read(&cluster, data, memory);
	for (const ZklEntry *entry = cluster.entries; entry < cluster.entries + cluster.entry_count;
		 entry++)
	{
		if (!entry->granted || holders->count++ > 0)
			continue;
		holders->count += lookup->other_tickets;
		holders->pid = entry->backend.pid;
		zkl_text_to_ascii(entry->instance->name, holders->instance, sizeof(holders->instance));
	}
	pfree(memory);
	finish(lookup);
}

/* The first session of another instance that has a granted ticket, or 0. */
static uint64
find_holding_session(Lookup *lookup, const ZklNode *queue, int count)
{
	uint64 session = 0;
	bool all_shared = true;

	for (int i = 0; i < count; i++)
	{
		const ZklNode *node = &queue[i];

		all_shared &= node->mode == ZKL_SHARED;
		if ((!all_shared && i >= node->permits) || node->session == zkl_shared->table->session)
			continue;
		if (session == 0 && !node->foreign)
			session = node->session;
		else
			lookup->other_tickets += node->foreign || node->session != session;
	}
	return session;
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	Lookup *lookup = argument;
	const ZklKey *key = &lookup->key;
	int count = reply->lost ? 0 : reply->child_count;
	ZklNode *queue = palloc(count * sizeof(ZklNode));
	ZklQuestion question = {.topic = ZKL_ASK_LOCK,
							.root = {key->bytes, key->root_len},
							.name = {zkl_key_name(key), key->name_len}};

	question.session =
		find_holding_session(lookup, queue, zkl_node_parse_queue(reply->children, count, queue));
	pfree(queue);
	if (question.session != 0)
		zkl_query_start(&question, on_answered, lookup);
	else
		finish(lookup);
}

static void
start(Lookup *lookup, const ZklKey *key)
{
	char path[ZKL_DIRECTORY_SIZE];

	*lookup = (Lookup){.is_running = true};
	zkl_key_copy(&lookup->key, key);
	zkl_key_to_directory(key, path);
	zkl_client_send(&(ZklOp){.verb = ZKL_VERB_LIST, .path = path}, NULL, on_listed, lookup);
}

/* This lock's lookup; or else the one that finished longest ago; or NULL if all are running. */
static Lookup *
choose(const ZklKey *key)
{
	Lookup *oldest = NULL;

	for (Lookup *lookup = lookups; lookup < lookups + LOOKUPS; lookup++)
	{
		if (zkl_key_equal(&lookup->key, key))
			return lookup;
		if (!lookup->is_running && (oldest == NULL || lookup->finished_us < oldest->finished_us))
			oldest = lookup;
	}
	return oldest;
}

/*
 * The id of the request whose holders this backend wants named and has no wait report on yet, or 0.
 */
static uint64
find_unreported_request(const ZklActivity *activity, ZklKey *key)
{
	uint64 id = activity->wants_holders_for;
	const ZklRequest *request;

	if (id == 0 || id != activity->waits_for || id == activity->holders_for)
		return 0;
	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	request = activity->awaited;
	if (request->id == id && request->ticket != NULL)
		zkl_key_copy(key, &request->ticket->lock->key);
	else
		id = 0;
	LWLockRelease(zkl_shared->table_lock);
	return id;
}

static bool
serve(ZklSlot *slot, bool may_start, int64 now_us)
{
	ZklKey key;
	uint64 id = find_unreported_request(&slot->activity, &key);
	Lookup *lookup = id != 0 ? choose(&key) : NULL;

	if (lookup == NULL || lookup->is_running)
		return false;
	if (zkl_key_equal(&lookup->key, &key) && now_us < lookup->finished_us + RESULT_LASTS_US)
	{
		zkl_wait_reports_name_holders(slot, id, &lookup->holders);
		return false;
	}
	if (may_start)
		start(lookup, &key);
	return may_start;
}

bool
zkl_holder_lookup_work(int64 now_us)
{
	bool has_started = false;

	if (!atomic_exchange(&zkl_shared->wants_holders, false))
		return false;

	/* All results are handed out before a new lookup takes the place of one. */
	for (int pass = 0; pass < 2; pass++)
		for (int i = 0; i < zkl_shared->slot_count; i++)
			has_started |= serve(&zkl_shared->slots[i], pass == 1, now_us);
	return has_started;
}

/*
 * lock_listing.c
 *	  Joins the instances' snapshots with the tickets in ZooKeeper that none of them accounts for.
 *
 * Directories are listed in batches, one ZooKeeper call each, so that grants get in between.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "backend/lock/keys.h"
#include "backend/views/lock_listing.h"
#include "backend/zookeeper/call.h"
#include "backend/zookeeper/root.h"
#include "shared/peers/instance_snapshot.h"
#include "shared/settings.h"
#include "shared/state.h"

typedef struct Listing
{
	ZklClusterSnapshot cluster;
	List *strangers;		 /* instances known only by their tickets */
	List *bare;				 /* entries for tickets that no snapshot accounts for */
	bool has_dropped;		 /* some entry was dropped, by clearing its instance */
	List *batch;			 /* keys whose directories are yet to be listed */
	StringInfoData elements; /* the encoded names of the batch, all but the first */
} Listing;

static const ZklInstance foreign_client;

static ZklClusterSnapshot
read_cluster_snapshot(ZklText data)
{
	ZklClusterSnapshot cluster;

	zkl_cluster_snapshot_read(
		&cluster, data,
		MemoryContextAllocHuge(CurrentMemoryContext, zkl_cluster_snapshot_size(data)));
	zkl_cluster_snapshot_sort(&cluster);
	return cluster;
}

ZklClusterSnapshot
zkl_lock_listing_local(void)
{
	StringInfoData snapshot;

	initStringInfo(&snapshot);
	zkl_snapshot_take(&snapshot, &(ZklQuestion){.topic = ZKL_ASK_ALL});
	return read_cluster_snapshot(zkl_snapshot_text(&snapshot));
}

ZklClusterSnapshot
zkl_ask_peers(const ZklQuestion *question)
{
	ZklMessage message = {.question = *question};
	char data[ZKL_CALL_DATA_SIZE];
	ZklReply reply;
	StringInfoData all;

	zkl_settings_require_usable();
	reply = zkl_call_repeat(
		ZKL_CALL_PEER_QUERY,
		&(ZklOp){.path = "", .data = data, .data_len = zkl_message_write(&message, data)});
	if (!zkl_snapshot_is_left_to_reader(question))
		return read_cluster_snapshot((ZklText){reply.data, reply.data_len});
	initStringInfo(&all);
	zkl_snapshot_take(&all, question);
	appendBinaryStringInfo(&all, reply.data, reply.data_len);
	pfree(unconstify(char *, reply.data));
	return read_cluster_snapshot(zkl_snapshot_text(&all));
}

static ZklReply
read_ticket(const ZklKey *key, const ZklNode *node)
{
	char path[ZKL_PATH_SIZE];
	int len = zkl_key_to_directory(key, path);

	snprintf(path + len, sizeof(path) - len, "/%s", node->name);
	return zkl_call_repeat(ZKL_CALL_OP, &(ZklOp){.verb = ZKL_VERB_GET, .path = path});
}

/* Returns the node's instance; NULL if that is unknown and the ticket that names it has gone. */
static const ZklInstance *
instance_of(Listing *listing, const ZklKey *key, const ZklNode *node)
{
	ZklInstance *stranger;
	ZklReply reply;
	ListCell *cell;
	char *name;

	if (node->foreign)
		return &foreign_client;
	for (int i = 0; i < listing->cluster.instance_count; i++)
		if (listing->cluster.instances[i].session == node->session)
			return &listing->cluster.instances[i];
	foreach(cell, listing->strangers)
		if (((ZklInstance *) lfirst(cell))->session == node->session)
			return lfirst(cell);
	reply = read_ticket(key, node);
	if (reply.status == ZKL_NO_NODE)
		return NULL;
	name = palloc(ZKL_INSTANCE_NAME_SIZE);
	zkl_node_parse_instance(reply.data, reply.data_len, name);
	stranger = palloc(sizeof(ZklInstance));
	*stranger = (ZklInstance){.session = node->session, .name = zkl_text(name)};
	listing->strangers = lappend(listing->strangers, stranger);
	return stranger;
}

/* A downgrade shows only in the head's data, and matters only to a shared ticket behind it. */
static void
learn_downgrade(const ZklKey *key, ZklNode *queue, int count)
{
	ZklReply reply;

	if (count < 2 || queue[0].foreign || queue[0].mode != ZKL_EXCLUSIVE ||
		queue[1].mode != ZKL_SHARED)
		return;
	reply = read_ticket(key, &queue[0]);
	if (zkl_node_parse_flags(reply.data, reply.data_len) & ZKL_FLAG_SHARED)
		queue[0].mode = ZKL_SHARED;
}

static const ZklEntry *
find_head(const Listing *listing, const ZklKey *key)
{
	return zkl_cluster_snapshot_find_head(&listing->cluster, (ZklText){key->bytes, key->root_len},
										  (ZklText){zkl_key_name(key), key->name_len});
}

/*
 * Returns whether two instances both claim to hold the lock, in conflicting modes. The snapshots
 * are of different moments, so the lock may have moved on between them.
 */
static bool
has_rival_holders(const Listing *listing, const ZklEntry *head)
{
	const ZklEntry *end = listing->cluster.entries + listing->cluster.entry_count;

	for (const ZklEntry *entry = head; entry != NULL && entry < end; entry++)
	{
		if (entry->head != head->head || !entry->granted)
			break;
		if (entry->instance != head->instance &&
			(entry->mode == ZKL_EXCLUSIVE || head->mode == ZKL_EXCLUSIVE))
			return true;
	}
	return false;
}

/*
 * Among rival holders, drops the entries whose tickets have left the queue. A terminated holder may
 * have no ticket either, but stays in view until it has exited.
 */
static void
drop_former_holders(Listing *listing, const ZklKey *key, const ZklNode *queue, int count)
{
	const ZklEntry *head = find_head(listing, key);
	ZklClusterSnapshot *cluster = &listing->cluster;

	if (!has_rival_holders(listing, head))
		return;
	for (ZklEntry *entry = &cluster->entries[head->head];
		 entry < cluster->entries + cluster->entry_count && entry->head == head->head; entry++)
	{
		bool is_current = entry->ticket.len == 0 || entry->terminated_at != 0;

		for (int i = 0; i < count && !is_current; i++)
			is_current = zkl_text_compare(entry->ticket, zkl_text(queue[i].name)) == 0;
		if (!is_current)
			entry->instance = NULL;
		listing->has_dropped |= !is_current;
	}
}

static void
add_bare_tickets(Listing *listing, const ZklKey *key, ZklNode *queue, int count)
{
	bool all_shared = true;

	drop_former_holders(listing, key, queue, count);
	learn_downgrade(key, queue, count);
	for (int i = 0; i < count; i++)
	{
		const ZklNode *node = &queue[i];
		const ZklInstance *instance = instance_of(listing, key, node);
		ZklEntry *entry;

		all_shared &= node->mode == ZKL_SHARED;
		if (instance == NULL || instance->answered)
			continue;
		entry = palloc(sizeof(ZklEntry));
		*entry = (ZklEntry){.root = {key->bytes, key->root_len},
							.name = {zkl_key_name(key), key->name_len},
							.instance = instance,
							.ticket = zkl_text(node->name),
							.sequence = node->sequence,
							.mode = node->mode,
							.permits = node->permits,
							.granted = all_shared || i < node->permits};
		listing->bare = lappend(listing->bare, entry);
	}
}

static void
list_batch(Listing *listing)
{
	char first[ZKL_DIRECTORY_SIZE];
	ZklReply reply;
	ZklText rest;
	ListCell *cell;

	if (listing->batch == NIL)
		return;
	zkl_key_to_directory(linitial(listing->batch), first);
	reply = zkl_call_repeat(ZKL_CALL_BULK_READ, &(ZklOp){.verb = ZKL_VERB_LIST,
														 .path = first,
														 .data = listing->elements.data,
														 .data_len = listing->elements.len});
	rest = (ZklText){reply.data, reply.data_len};
	foreach(cell, listing->batch)
	{
		int count;
		char **names = zkl_call_take_names(&rest, &count);
		ZklNode *queue = palloc(count * sizeof(ZklNode));

		add_bare_tickets(listing, lfirst(cell), queue, zkl_node_parse_queue(names, count, queue));
		pfree(queue);
		pfree(names);
	}
	listing->batch = NIL;
	resetStringInfo(&listing->elements);
}

/* Adds the lock's directory to the batch, unless the snapshots account for its whole queue. */
static void
look_into(Listing *listing, const ZklKey *key)
{
	const ZklEntry *head = find_head(listing, key);
	char element[ZKL_DIRECTORY_SIZE];
	int size;

	if (head != NULL && head->alone && !has_rival_holders(listing, head))
		return;
	size = zkl_name_encode(zkl_key_name(key), key->name_len, element) + 1;
	if (listing->elements.len + size > ZKL_CALL_DATA_SIZE)
		list_batch(listing);
	if (listing->batch != NIL)
		appendBinaryStringInfo(&listing->elements, element, size);
	listing->batch = lappend(listing->batch, zkl_keys_duplicate(CurrentMemoryContext, key));
}

static void
look_under(Listing *listing, const char *root)
{
	ZklReply reply =
		zkl_call_repeat(ZKL_CALL_BULK_READ, &(ZklOp){.verb = ZKL_VERB_LIST, .path = root});
	int count;
	char **names = zkl_call_take_names(&(ZklText){reply.data, reply.data_len}, &count);

	for (int i = 0; i < count; i++)
	{
		char path[ZKL_DIRECTORY_SIZE];
		int len = snprintf(path, sizeof(path), "%s/%s", root, names[i]);
		ZklKey key;

		CHECK_FOR_INTERRUPTS();
		if (len < (int) sizeof(path) && zkl_key_from_directory(&key, path, len))
			look_into(listing, &key);
	}
	list_batch(listing);
}

/* Another instance may have sent anything, and a malformed path would break the connection. */
static List *
add_root(List *roots, ZklText text)
{
	char *root = pnstrdup(text.len > 0 ? text.bytes : "", text.len);
	char clean[ZKL_ROOT_MAX + 1];
	ListCell *cell;

	if (root[0] != '\0' && (zkl_root_clean(root, clean) != NULL || strcmp(clean, root) != 0))
		return roots;
	foreach(cell, roots)
		if (strcmp(lfirst(cell), root) == 0)
			return roots;
	return lappend(roots, root);
}

static List *
add_roots_in_use(List *roots, const ZklClusterSnapshot *cluster)
{
	ZklStatusBoard *status = palloc(sizeof(ZklStatusBoard));

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	*status = zkl_shared->status;
	LWLockRelease(zkl_shared->status_lock);
	for (uint64 i = 0; i < Min(status->roots_added, ZKL_KNOWN_ROOTS); i++)
		roots = add_root(roots, zkl_text(status->roots[i]));
	for (int i = 0; i < cluster->entry_count; i++)
		if (i == 0 || zkl_text_compare(cluster->entries[i - 1].root, cluster->entries[i].root) != 0)
			roots = add_root(roots, cluster->entries[i].root);
	return roots;
}

static Listing
begin(const ZklQuestion *question)
{
	Listing listing = {0};

	zkl_root_require();
	listing.cluster = zkl_ask_peers(question);
	initStringInfo(&listing.elements);
	return listing;
}

static ZklClusterSnapshot
conclude(Listing *listing)
{
	ZklClusterSnapshot cluster = listing->cluster;
	ListCell *cell;

	list_batch(listing);
	if (listing->bare == NIL && !listing->has_dropped)
		return cluster;
	cluster.entries = MemoryContextAllocHuge(CurrentMemoryContext,
											 (cluster.entry_count + list_length(listing->bare)) *
												 sizeof(ZklEntry));
	cluster.entry_count = 0;
	for (int i = 0; i < listing->cluster.entry_count; i++)
		if (listing->cluster.entries[i].instance != NULL)
			cluster.entries[cluster.entry_count++] = listing->cluster.entries[i];
	foreach(cell, listing->bare)
		cluster.entries[cluster.entry_count++] = *(ZklEntry *) lfirst(cell);
	zkl_cluster_snapshot_sort(&cluster);
	return cluster;
}

ZklClusterSnapshot
zkl_lock_listing_of_lock(const ZklKey *key)
{
	Listing listing = begin(&(ZklQuestion){.topic = ZKL_ASK_LOCK,
										   .root = {key->bytes, key->root_len},
										   .name = {zkl_key_name(key), key->name_len}});

	look_into(&listing, key);
	return conclude(&listing);
}

ZklClusterSnapshot
zkl_lock_listing_of_cluster(bool all_roots)
{
	Listing listing = begin(&(ZklQuestion){.topic = ZKL_ASK_ALL});
	List *roots = list_make1(pstrdup(zkl_settings.root));
	ListCell *cell;

	if (all_roots)
		roots = add_roots_in_use(roots, &listing.cluster);
	foreach(cell, roots)
		look_under(&listing, lfirst(cell));
	return conclude(&listing);
}

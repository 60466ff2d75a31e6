/*
 * mailbox_io.c
 *	  Makes the mailbox's ZooKeeper calls: a message is a znode.
 *
 * One multi creates a message and wakes its addressee, by a write to the node that the peer has
 * registered and watches. So nobody else is woken, and nothing is posted to an instance that has
 * gone. Messages are persistent, since ephemeral paths would count against the session's budget;
 * the addressee deletes them.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#include "shared/state.h"
#include "worker/peers/mailbox_io.h"
#include "worker/peers/peers.h"

#define MESSAGE_PATH_SIZE                                                                          \
	(ZKL_ROOT_MAX + sizeof(ZKL_MESSAGES_DIRECTORY "/") + ZKL_MESSAGE_NODE_SIZE)

_Static_assert(ZKL_DELETES_AT_ONCE <= ZKL_BATCH_OPS, "a batch fits into a multi");

/* A message that has been read. */
typedef struct Received
{
	int len;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Received;

ZklMailbox zkl_mailbox;

/* Holds at most one batch of reads, since it is emptied before the mailbox works again. */
static List *inbox;

/* The one batch that is being deleted. */
static struct
{
	ZklMessageName names[ZKL_DELETES_AT_ONCE];
	int count;
	int replied; /* of its deletes, when they are sent one by one */
	bool has_removed_any;
} removal;

static const char *
message_path(const char *root, const ZklMessageName *name, char *path)
{
	zkl_message_format_node(
		name, path + snprintf(path, MESSAGE_PATH_SIZE, "%s%s/", root, ZKL_MESSAGES_DIRECTORY));
	return path;
}

static void
on_posted(const ZklReply *reply, void *piece_bytes)
{
	zkl_mailbox_posted(&zkl_mailbox, (int) (intptr_t) piece_bytes);
}

static void
post(ZklMailbox *mailbox, const ZklMessageName *name, const ZklMessage *message)
{
	char path[MESSAGE_PATH_SIZE];
	char peer_path[ZKL_PEER_PATH_SIZE];
	char *data = palloc(zkl_message_bound(message));
	ZklOp ops[] = {
		{.verb = ZKL_VERB_SET, .path = peer_path, .data = "", .version = ZKL_ANY_VERSION},
		{.verb = ZKL_VERB_CREATE,
		 .path = message_path(zkl_peers.root, name, path),
		 .data = data,
		 .data_len = zkl_message_write(message, data)}};

	zkl_peers_path(&zkl_mailbox_find_addressee(mailbox, name->to)->peer, peer_path);
	zkl_client_send_multi(ops, lengthof(ops), on_posted, (void *) (intptr_t) message->piece.len);
	pfree(data);
}

static void
on_read(const ZklReply *reply, void *argument)
{
	Received *received;

	if (reply->lost || reply->status != ZKL_OK)
		return;
	received = palloc(offsetof(Received, bytes) + reply->data_len);
	received->len = reply->data_len;
	memcpy(received->bytes, reply->data, reply->data_len);
	inbox = lappend(inbox, received);
}

static void
read_message(ZklMailbox *mailbox, const ZklMessageName *name)
{
	char path[MESSAGE_PATH_SIZE];

	zkl_client_send(
		&(ZklOp){.verb = ZKL_VERB_GET, .path = message_path(zkl_peers.root, name, path)}, NULL,
		on_read, NULL);
}

static ZklOp
delete_op(const char *root, const ZklMessageName *name, char *path)
{
	return (ZklOp){.verb = ZKL_VERB_DELETE,
				   .path = message_path(root, name, path),
				   .version = ZKL_ANY_VERSION};
}

void
zkl_mailbox_io_delete(const char *root, const ZklMessageName *name, ZklCallback callback)
{
	char path[MESSAGE_PATH_SIZE];
	ZklOp op = delete_op(root, name, path);

	zkl_client_send(&op, NULL, callback, NULL);
}

static void
on_removed_one(const ZklReply *reply, void *argument)
{
	removal.has_removed_any |= !reply->lost && reply->status == ZKL_OK;
	if (++removal.replied == removal.count)
		zkl_mailbox_removed(&zkl_mailbox, removal.has_removed_any);
}

/*
 * A message that somebody has deleted, or given a child, fails the whole multi. The deletes are
 * then sent one by one.
 */
static void
on_removed(const ZklReply *reply, void *argument)
{
	if (reply->lost || reply->status == ZKL_OK)
	{
		zkl_mailbox_removed(&zkl_mailbox, !reply->lost);
		return;
	}
	removal.replied = 0;
	removal.has_removed_any = false;
	for (int i = 0; i < removal.count; i++)
		zkl_mailbox_io_delete(zkl_peers.root, &removal.names[i], on_removed_one);
}

static void
remove_messages(ZklMailbox *mailbox, const ZklMessageName *names, int count)
{
	static char paths[ZKL_DELETES_AT_ONCE][MESSAGE_PATH_SIZE];
	ZklOp ops[ZKL_DELETES_AT_ONCE];

	removal.count = count;
	for (int i = 0; i < count; i++)
	{
		removal.names[i] = names[i];
		ops[i] = delete_op(zkl_peers.root, &names[i], paths[i]);
	}
	zkl_client_send_multi(ops, count, on_removed, NULL);
}

ZklMessageName *
zkl_mailbox_io_parse_listing(const ZklReply *reply, int *count)
{
	int children = reply->lost ? 0 : reply->child_count;
	ZklMessageName *names = palloc(children * sizeof(ZklMessageName));

	*count = 0;
	for (int i = 0; i < children; i++)
		*count += zkl_message_parse_node(reply->children[i], &names[*count]);
	return names;
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	int count;
	ZklMessageName *names = zkl_mailbox_io_parse_listing(reply, &count);

	if (!reply->lost && reply->status == ZKL_NO_NODE)
		zkl_peers_lose_registration();
	zkl_mailbox_listed(&zkl_mailbox, names, count, zkl_now_us());
	pfree(names);
}

static void
on_own_node_changed(const char *path, bool deleted)
{
	zkl_mailbox_notified(&zkl_mailbox);
}

static void
on_own_node_read(const ZklReply *reply, void *argument)
{
	if (!reply->lost && reply->status != ZKL_OK)
		zkl_peers_lose_registration();
}

static void
list_messages(ZklMailbox *mailbox)
{
	static const ZklWatcher watcher = {on_own_node_changed};
	char peer_path[ZKL_PEER_PATH_SIZE];

	zkl_peers_path(&zkl_peers.self, peer_path);
	zkl_client_send(&(ZklOp){.verb = ZKL_VERB_GET, .path = peer_path}, &watcher, on_own_node_read,
					NULL);
	zkl_peers_send(ZKL_VERB_LIST, ZKL_MESSAGES_DIRECTORY, NULL, NULL, on_listed, NULL);
}

void
zkl_mailbox_io_init(void)
{
	static const ZklMailboxIo io = {list_messages, read_message, remove_messages, post};

	zkl_mailbox.io = &io;
}

static void
follow_peers(void)
{
	static uint64 seen_changes;

	if (zkl_peers.state != ZKL_JOINED)
		zkl_mailbox_open(&zkl_mailbox, 0, NULL, 0);
	else if (seen_changes != zkl_peers.changes)
		zkl_mailbox_open(&zkl_mailbox, zkl_peers.self.session, zkl_peers.others,
						 zkl_peers.other_count);
	seen_changes = zkl_peers.changes;
}

void
zkl_mailbox_io_deliver(void (*receive)(const ZklMessage *message))
{
	List *arrived = inbox;
	ListCell *cell;

	follow_peers();
	inbox = NIL;
	foreach(cell, arrived)
	{
		const Received *received = lfirst(cell);
		ZklMessage message;

		if (zkl_message_read((ZklText){received->bytes, received->len}, &message))
			receive(&message);
	}
	list_free_deep(arrived);
}

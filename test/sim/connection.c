/*
 * connection.c
 *	  One server's dealings with one client: calls in order, reads from what it has applied,
 * watches.
 */
#include <string.h>

#include "instance.h"

static void
to_server(Connection *connection, Handler handler, void *subject)
{
	int64_t sent_us =
		zkl_later(sim.now_us, connection->instance->mute_until_us[connection->server->index]);

	sim_at(wire_pass(&connection->up_us, sent_us), &connection->server->process, handler, subject);
}

static void
to_client(Connection *connection, Handler handler, void *subject)
{
	Instance *instance = connection->instance;
	int64_t sent_us = zkl_later(sim.now_us, instance->deaf_until_us[connection->server->index]);

	sim_at(wire_pass(&connection->down_us, sent_us), &instance->worker.process, handler, subject);
}

void
connection_close(Connection *connection)
{
	Connection **slot = &connection->server->connections;

	if (!connection->open)
		return;
	connection->open = false;
	while (*slot != connection)
		slot = &(*slot)->next;
	*slot = connection->next;
	to_client(connection, worker_take_close, connection);
}

static void
accept_client(void *subject)
{
	Connection *connection = subject;
	Server *server = connection->server;

	for (Connection *old = server->connections; old != NULL; old = old->next)
	{
		if (connection->session != NULL && old->session == connection->session)
			connection_close(old);
	}
	connection->open = true;
	connection->next = server->connections;
	server->connections = connection;
	if (server->serving)
		ensemble_handshake(connection);
	else
		connection_close(connection);
}

Connection *
connection_open(Instance *instance, Server *server, Session *session)
{
	Connection *connection = NEW(Connection);

	*connection = (Connection){.instance = instance, .server = server, .session = session};
	connection->opened_us = sim.now_us;
	to_server(connection, accept_client, connection);
	return connection;
}

void
connection_reply_to_handshake(Connection *connection)
{
	if (connection->open)
		to_client(connection, worker_take_handshake, connection);
}

static void
see_hang_up(void *subject)
{
	connection_close(subject);
}

/* What was sent before still arrives. */
void
connection_hang_up(Connection *connection)
{
	to_server(connection, see_hang_up, connection);
}

static bool
remove_watch(Connection *connection, const Znode *node, bool on_children)
{
	for (Watch **slot = &connection->watches; *slot != NULL; slot = &(*slot)->next)
	{
		if ((*slot)->node == node && (*slot)->on_children == on_children)
		{
			*slot = (*slot)->next;
			return true;
		}
	}
	return false;
}

static void
add_watch(Connection *connection, Znode *node, bool on_children)
{
	Watch *watch = NEW(Watch);

	remove_watch(connection, node, on_children);
	*watch = (Watch){connection->watches, node, on_children};
	connection->watches = watch;
}

static void
list_children(Message *message, int lock, int64_t zxid)
{
	int count = 0;

	message->children = sim_allocate(message->reply.child_count * sizeof(char *));
	EACH_ZNODE(node, lock)
	{
		if (znode_exists(node, zxid) && !znode_is_directory(node))
			message->children[count++] = node->name;
	}
}

static ZklStatus
read_node(Connection *connection, Message *message)
{
	const Op *op = message->ops;
	int64_t zxid = connection->server->applied_zxid;
	Znode *node = tree_find(op->lock, op->name, zxid);

	if (op->verb == ZKL_VERB_UNWATCH_DATA || op->verb == ZKL_VERB_UNWATCH_CHILDREN)
		return remove_watch(connection, node, op->verb == ZKL_VERB_UNWATCH_CHILDREN)
				   ? ZKL_OK
				   : ZKL_OTHER_ERROR;
	if (node == NULL)
		return ZKL_NO_NODE;
	if (node->unreadable ||
		(znode_is_directory(node) && tree.denied_until_us[op->lock] > sim.now_us))
		return ZKL_NO_AUTH;
	if (op->watch)
		add_watch(connection, node, op->verb == ZKL_VERB_LIST);
	if (znode_is_directory(node))
		message->reply.child_count = tree_count_children(op->lock, zxid);
	if (op->verb == ZKL_VERB_LIST && znode_is_directory(node))
		list_children(message, op->lock, zxid);
	else if (op->verb == ZKL_VERB_GET)
		message->reply.data = tree_data(node, zxid);
	return ZKL_OK;
}

static bool
is_write(const Message *message)
{
	return zkl_verb_writes(message->ops->verb);
}

static void
reply_to_reads(Connection *connection)
{
	while (connection->pending != NULL && !is_write(connection->pending))
	{
		Message *message = connection->pending;
		ZklReply *reply = &message->reply;

		if (message->ops->verb != ZKL_VERB_EXISTS)
			reply->status = read_node(connection, message);
		reply->data_len = reply->data != NULL ? (int) strlen(reply->data) : -1;
		connection->pending = message->next;
		to_client(connection, worker_take_reply, message);
	}
}

static void
receive(void *subject)
{
	Message *message = subject;
	Connection *connection = message->connection;
	Message **slot = &connection->pending;

	if (!connection->open)
		return;
	ensemble_touch(connection->server, connection->session);
	while (*slot != NULL)
		slot = &(*slot)->next;
	*slot = message;
	if (is_write(message))
		ensemble_propose(message);
	reply_to_reads(connection);
}

void
connection_send(Message *message)
{
	to_server(message->connection, receive, message);
}

static void
notify(Connection *connection, const Znode *node, bool deleted)
{
	Notice *notice = NEW(Notice);

	*notice = (Notice){connection, node, deleted};
	to_client(connection, worker_take_notice, notice);
}

static void
fire_watches(Connection *connection, const Change *change)
{
	const Znode *node = change->node;
	bool deleted = change->kind == CHANGE_DELETE;
	bool fires = remove_watch(connection, node, false);

	fires |= deleted && remove_watch(connection, node, true);
	if (fires)
		notify(connection, node, deleted);
	if (change->kind == CHANGE_WRITE || znode_is_directory(node))
		return;
	while (!znode_is_directory(node))
		node = node->older;
	if (remove_watch(connection, node, true))
		notify(connection, node, false);
}

void
connection_apply(Connection *connection, const Transaction *txn)
{
	if (txn->closes != NULL && txn->closes == connection->session)
	{
		connection_close(connection);
		return;
	}
	for (const Change *change = txn->changes; change && connection->watches; change = change->next)
		fire_watches(connection, change);
	if (txn->origin != NULL && txn->origin == connection->pending)
	{
		connection->pending = txn->origin->next;
		to_client(connection, worker_take_reply, txn->origin);
		reply_to_reads(connection);
	}
}

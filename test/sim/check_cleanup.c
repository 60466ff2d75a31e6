/*
 * check_cleanup.c
 *	  No znode, watch, slot or count outlasts its use, and nothing of another's is removed.
 */
#include <string.h>

#include "checkers.h"
#include "replicas.h"

#define SESSION_PATH_LIMIT 900000

void
check_path_budget(const Session *session)
{
	int64_t bytes = 0;

	for (int lock = 0; lock < setup.locks; lock++)
	{
		EACH_ZNODE(node, lock)
		{
			if (node->owner == session && node->fate == FATE_ALIVE)
				bytes += setup.chroot_len + DIRECTORY_LEN + 1 + (int64_t) strlen(node->name);
		}
	}
	REQUIRE(bytes <= SESSION_PATH_LIMIT, "cleanup", "a session has %d bytes of paths", (int) bytes);
}

static bool
is_marked(const Znode *directory)
{
	return strcmp(directory->version->data, ZKL_DIRECTORY_MARK) == 0;
}

/*
 * A delete cannot name one incarnation of a path. So an empty directory that another client made
 * in the place of one of ours may go too.
 */
void
check_deletion_is_ours(const Transaction *txn, const Znode *node)
{
	bool ours = false;

	if (txn->origin == NULL)
		return;
	if (!znode_is_directory(node))
		ours = node->owner == txn->origin->connection->session;
	for (const Znode *each = node; each != NULL && znode_is_directory(node); each = each->older)
		ours |= znode_is_directory(each) && is_marked(each);
	REQUIRE(ours, "cleanup", "%d/%s was not ours to delete", node->lock, node->name);
}

/* A watch on another's ticket goes with that ticket, so the history's end would not show it. */
void
check_watches(const Instance *instance)
{
	const Worker *worker = &instance->worker;

	if (!worker->connected || worker->session->calls_replied != worker->session->calls_planned)
		return;
	for (const Watch *watch = worker->connection->watches; watch != NULL; watch = watch->next)
	{
		const Znode *node = watch->node;
		const ZklLock *lock;

		if (node->lock == POSITIONS)
			continue;
		lock = zkl_table_find(instance->table, &lock_keys[node->lock]);
		REQUIRE(node->fate != FATE_ALIVE ||
					(lock != NULL && (watch->on_children || !zkl_list_is_empty(&lock->tickets))),
				"cleanup", "%c has left a watch on %d/%s", instance->name, node->lock, node->name);
	}
}

static const char *
find_in_instance(Instance *instance)
{
	const ZklTable *table = instance->table;

	if (!instance->running || !instance->worker.connected || !table->connected)
		return "an instance without a session";
	if (table->request_pool.used != 0 || table->ticket_pool.used != 0 || table->lock_pool.used != 0)
		return "a slot in the table";
	if (table->path_bytes != 0 || table->busy_path_bytes != 0)
		return "a share of the path budget";
	if (table->timer_count != 0 || table->resting_count != 0 ||
		!zkl_list_is_empty(&table->stalled) || !zkl_list_is_empty(&table->riding))
		return "an entry in one of the table's lists";
	for (const Watch *watch = instance->worker.connection->watches; watch; watch = watch->next)
	{
		if (watch->node->lock != POSITIONS)
			return "a watch";
	}
	if (replicas_exist_for(instance) && !positions_are_published(instance))
		return "an upstream without a position";
	EACH_BACKEND(backend, instance)
	{
		const ZklOwner *owner = &backend->owner;

		if (owner->held != 0 || owner->epoch != ZKL_NO_EPOCH || owner->vanished != NULL ||
			owner->unconfirmed != 0)
			return "a count in a backend";
	}
	return NULL;
}

const char *
check_find_leftover(void)
{
	EACH_INSTANCE(instance)
	{
		const char *leftover = find_in_instance(instance);

		if (leftover != NULL)
			return leftover;
	}
	for (int lock = 0; lock < setup.locks; lock++)
	{
		EACH_ZNODE(node, lock)
		{
			if (node->fate == FATE_ALIVE && node->owner != NULL)
				return "a ticket";
		}
	}
	EACH_ZNODE(node, POSITIONS)
	{
		if (node->fate == FATE_ALIVE && node->owner != NULL &&
			node->owner != node->owner->instance->worker.saved)
			return "a former session's position";
	}
	return NULL;
}

bool
check_has_leftover_directory(void)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		const Znode *directory = tree_find(lock, "", LATEST);

		if (directory != NULL && is_marked(directory))
			return true;
	}
	return false;
}

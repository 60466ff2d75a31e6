/*
 * tree.c
 *	  Applies transactions to the znodes.
 */
#include <stdio.h>
#include <string.h>

#include "tree.h"

Tree tree;

void
tree_reset(void)
{
	tree = (Tree){.has_root = !setup.root_missing};
	tree_create(tree_begin(), POSITIONS, "", "");
	for (int lock = 0; lock < setup.locks && tree.has_root; lock++)
	{
		const LockSetup *wanted = &setup.lock[lock];

		if (wanted->premade || wanted->counter != 0)
			tree_create(tree_begin(), lock, "", wanted->premade ? "" : ZKL_DIRECTORY_MARK)
				->counter = wanted->counter;
	}
}

Znode *
tree_find(int lock, const char *name, int64_t zxid)
{
	EACH_ZNODE(node, lock)
	{
		if (znode_exists(node, zxid) && node->name[0] == name[0] && strcmp(node->name, name) == 0)
			return node;
	}
	return NULL;
}

const char *
tree_data(const Znode *node, int64_t zxid)
{
	const Version *version = node->version;

	while (version->zxid > zxid)
		version = version->older;
	return version->data;
}

int
tree_count_children(int lock, int64_t zxid)
{
	int count = 0;

	EACH_ZNODE(node, lock)
	{
		count += znode_exists(node, zxid) && !znode_is_directory(node);
	}
	return count;
}

Transaction *
tree_begin(void)
{
	Transaction *txn = NEW(Transaction);

	txn->zxid = ++tree.zxid;
	txn->tail = &txn->changes;
	return txn;
}

static void
record(Transaction *txn, ChangeKind kind, Znode *node)
{
	Change *change = NEW(Change);

	change->kind = kind;
	change->node = node;
	*txn->tail = change;
	txn->tail = &change->next;
}

static void
add_version(const Transaction *txn, Znode *node, const char *data)
{
	Version *version = NEW(Version);

	*version = (Version){.older = node->version, .zxid = txn->zxid, .data = data};
	node->version = version;
}

Znode *
tree_create(Transaction *txn, int lock, const char *name, const char *data)
{
	Znode *node = NEW(Znode);

	node->older = tree.newest[lock];
	node->lock = lock;
	node->name = sim_copy(name);
	node->created_zxid = txn->zxid;
	node->deleted_zxid = INT64_MAX;
	node->created_us = sim.now_us;
	node->deleted_us = node->first_grant_us = ZKL_NEVER;
	tree.newest[lock] = node;
	add_version(txn, node, data);
	record(txn, CHANGE_CREATE, node);
	return node;
}

/* The counter sticks at its maximum, but goes negative within one multi. */
Znode *
tree_create_sequential(Transaction *txn, int lock, const char *prefix, const char *data)
{
	Znode *directory = tree_find(lock, "", LATEST);
	char name[2 * ZKL_NODE_NAME_SIZE];

	if (tree.newest[lock]->created_zxid != txn->zxid && directory->counter > INT32_MAX)
		directory->counter = INT32_MAX;
	snprintf(name, sizeof(name), "%s%010d", prefix, (int32_t) directory->counter++);
	return tree_create(txn, lock, name, data);
}

void
tree_delete(Transaction *txn, Znode *node, Fate fate)
{
	node->deleted_zxid = txn->zxid;
	node->deleted_us = sim.now_us;
	node->fate = fate;
	record(txn, CHANGE_DELETE, node);
}

static void
roll_back(Transaction *txn)
{
	for (const Change *change = txn->changes; change != NULL; change = change->next)
	{
		Znode *node = change->node;

		if (change->kind == CHANGE_WRITE)
			node->version = node->version->older;
		else if (change->kind == CHANGE_DELETE)
		{
			node->deleted_zxid = INT64_MAX;
			node->deleted_us = ZKL_NEVER;
			node->fate = FATE_ALIVE;
		}
	}
	for (int lock = 0; lock <= POSITIONS; lock++)
	{
		while (tree.newest[lock] != NULL && tree.newest[lock]->created_zxid == txn->zxid)
		{
			if (!znode_is_directory(tree.newest[lock]))
				tree_find(lock, "", LATEST)->counter--;
			tree.newest[lock] = tree.newest[lock]->older;
		}
	}
	txn->changes = NULL;
}

static ZklStatus
apply(Transaction *txn, Session *session, Op *op)
{
	Znode *node = tree_find(op->lock, op->verb == ZKL_VERB_CREATE_TICKET ? "" : op->name, LATEST);
	bool removes_directory = op->verb == ZKL_VERB_DELETE && op->name[0] == '\0';

	if (op->verb == ZKL_VERB_CREATE)
	{
		if (node != NULL || !tree.has_root)
			return node != NULL ? ZKL_NODE_EXISTS : ZKL_NO_NODE;
		tree_create(txn, op->lock, "", ZKL_DIRECTORY_MARK);
		return ZKL_OK;
	}
	if (op->verb == ZKL_VERB_CREATE_EPHEMERAL)
	{
		if (node != NULL)
			return ZKL_NODE_EXISTS;
		tree_create(txn, op->lock, op->name, op->data)->owner = session;
		return ZKL_OK;
	}
	if (node == NULL)
		return ZKL_NO_NODE;
	if (op->verb == ZKL_VERB_SET)
	{
		add_version(txn, node, op->data);
		record(txn, CHANGE_WRITE, node);
		return ZKL_OK;
	}
	if (removes_directory && tree_count_children(op->lock, LATEST) > 0)
		return ZKL_NOT_EMPTY;
	if (!removes_directory && tree.denied_until_us[op->lock] > sim.now_us)
		return ZKL_NO_AUTH;
	if (op->verb != ZKL_VERB_CREATE_TICKET)
	{
		tree_delete(txn, node, FATE_DELETED);
		return ZKL_OK;
	}
	node = tree_create_sequential(txn, op->lock, op->name, op->data);
	node->owner = session;
	node->serial = op->serial;
	op->created = node->name;
	return ZKL_OK;
}

ZklStatus
tree_multi(Transaction *txn, Session *session, Op *ops, int count, int *failed_op)
{
	for (int i = 0; i < count; i++)
	{
		ZklStatus status = ops[i].verb == ZKL_VERB_CHECK ? ZKL_OK : apply(txn, session, &ops[i]);

		if (status != ZKL_OK)
		{
			*failed_op = i;
			roll_back(txn);
			return status;
		}
	}
	return ZKL_OK;
}

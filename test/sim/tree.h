/*
 * tree.h
 *	  ZooKeeper's committed data, with its past: a server that lags reads it as of an older zxid.
 */
#ifndef SIM_TREE_H
#define SIM_TREE_H

#include "core/session/session.h"
#include "setup.h"

#define LATEST (INT64_MAX - 1)

/* The directory of the position znodes goes by a number after the locks'. It is always there. */
#define POSITIONS MAX_LOCKS

typedef struct Session Session;

typedef enum Fate
{
	FATE_ALIVE,
	FATE_DELETED, /* by a client, in the ordinary way */
	FATE_EXPIRED,
	FATE_ROBBED /* deleted by hand, or wiped */
} Fate;

typedef struct Version
{
	struct Version *older;
	int64_t zxid;
	const char *data;
} Version;

typedef struct Znode
{
	struct Znode *older; /* of the same lock */
	int lock;
	char *name;		/* empty for the directory */
	Session *owner; /* NULL unless it is a ticket or a position */
	Version *version;
	int64_t counter; /* of a directory */
	bool unreadable;
	int64_t created_zxid;
	int64_t deleted_zxid;

	/* For the checkers. */
	Fate fate;
	uint64_t serial;
	int64_t created_us;
	int64_t deleted_us;
	int64_t first_grant_us;
	int64_t left_us;	 /* when a bid last left it */
	int64_t may_idle_us; /* from then on */
	bool orphaned;		 /* its instance crashed, or gave up waiting for ZooKeeper */
} Znode;

typedef enum ChangeKind
{
	CHANGE_CREATE,
	CHANGE_WRITE,
	CHANGE_DELETE
} ChangeKind;

typedef struct Change
{
	struct Change *next;
	ChangeKind kind;
	Znode *node;
} Change;

typedef struct Transaction
{
	int64_t zxid;
	Change *changes;
	Change **tail;
	Session *closes;
	struct Message *origin;
} Transaction;

/* A ZklLockOp as it goes over the wire. */
typedef struct Op
{
	ZklVerb verb;
	int lock;
	bool watch;
	const char *name;
	const char *data;
	uint64_t serial;
	const char *created; /* the reply to a create */
} Op;

typedef struct Tree
{
	int64_t zxid;
	int64_t wiped_zxid; /* clients see zxids counted from here */
	bool has_root;
	Znode *newest[POSITIONS + 1];
	int64_t denied_until_us[POSITIONS + 1]; /* an ACL keeps us out of the directory */
} Tree;

extern Tree tree;

#define EACH_ZNODE(node, lock) for (Znode *node = tree.newest[lock]; node; node = node->older)

static inline bool
znode_exists(const Znode *node, int64_t zxid)
{
	return node->created_zxid <= zxid && zxid < node->deleted_zxid;
}

static inline bool
znode_is_directory(const Znode *node)
{
	return node->name[0] == '\0';
}

extern void tree_reset(void);
extern Znode *tree_find(int lock, const char *name, int64_t zxid);
extern const char *tree_data(const Znode *node, int64_t zxid);
extern int tree_count_children(int lock, int64_t zxid);

extern Transaction *tree_begin(void);
extern Znode *tree_create(Transaction *txn, int lock, const char *name, const char *data);
extern Znode *tree_create_sequential(Transaction *txn, int lock, const char *prefix,
									 const char *data);
extern void tree_delete(Transaction *txn, Znode *node, Fate fate);

/* All or nothing. */
extern ZklStatus tree_multi(Transaction *txn, Session *session, Op *ops, int count, int *failed_op);

#endif

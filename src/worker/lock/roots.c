/*
 * roots.c
 *	  Creates a root and its records znode, unless it nests with another root, and tries it out.
 *
 * A root is recognized by its records znode. If one root lay inside another, its lock directories
 * would be taken for tickets. So we look for another root among the ancestors and, when the root is
 * new, among its children.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#include "shared/settings.h"
#include "shared/state.h"
#include "worker/lock/core_io.h"
#include "worker/lock/roots.h"
#include "worker/zookeeper/connection.h"
#include "worker/zookeeper/reply_group.h"

#define CHILDREN_CHECKED 1000
#define RETRY_US ZKL_SECOND
#define RETRY_DOUBLINGS 4

typedef enum Stage
{
	LOOK_ABOVE,
	LOOK_BELOW,
	CREATE,
	TRY_OUT,
	FINISH
} Stage;

typedef struct Caller
{
	ZklCallback callback;
	void *argument;
} Caller;

typedef struct Preparation
{
	List *callers;
	Stage next_stage;
	ZklReplyGroup group;
	bool exists;
	ZklReply outcome;
	char root[ZKL_ROOT_MAX + 1];
	char other[ZKL_ROOT_MAX + 1];
} Preparation;

typedef struct Candidate
{
	Preparation *preparation;
	char root[ZKL_ROOT_MAX + 1];
} Candidate;

static List *preparations;

/* The state of the checks of the server-wide root. */
static uint64 checked_connection;
static int64 checked_us;
static int refusals;
static bool is_checking;

static void advance(Preparation *preparation);

static void
note_nesting(Preparation *preparation, const char *other)
{
	strlcpy(preparation->other, other[0] ? other : "/", sizeof(preparation->other));
	preparation->outcome.status = ZKL_NODE_EXISTS;
	preparation->outcome.data = preparation->other;
	preparation->outcome.data_len = (int) strlen(preparation->other);
}

static void
take_reply(Preparation *preparation, const ZklReply *reply)
{
	if (zkl_reply_group_take(&preparation->group, reply))
		advance(preparation);
}

static void
send_op(Preparation *preparation, ZklVerb verb, const char *root, const char *suffix,
		ZklCallback callback, void *argument)
{
	char path[ZKL_ROOT_MAX + sizeof("/" ZKL_RECORDS)];

	snprintf(path, sizeof(path), "%s%s", root, suffix);
	zkl_reply_group_expect(&preparation->group);
	zkl_client_send(&(ZklOp){.verb = verb, .path = path}, NULL, callback, argument);
}

static void
on_candidate(const ZklReply *reply, void *argument)
{
	Candidate *candidate = argument;
	Preparation *preparation = candidate->preparation;

	if (!reply->lost && reply->status == ZKL_OK)
	{
		if (strcmp(candidate->root, preparation->root) == 0)
			preparation->exists = true;
		else
			note_nesting(preparation, candidate->root);
	}
	pfree(candidate);
	take_reply(preparation, reply);
}

static void
look_at(Preparation *preparation, const char *root)
{
	Candidate *candidate = palloc(sizeof(Candidate));

	candidate->preparation = preparation;
	strlcpy(candidate->root, root, sizeof(candidate->root));
	send_op(preparation, ZKL_VERB_EXISTS, root, "/" ZKL_RECORDS, on_candidate, candidate);
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	Preparation *preparation = argument;

	for (int i = 0; i < Min(reply->child_count, CHILDREN_CHECKED); i++)
	{
		char child[ZKL_ROOT_MAX + 1];

		if (snprintf(child, sizeof(child), "%s/%s", preparation->root, reply->children[i]) <=
			ZKL_ROOT_MAX)
			look_at(preparation, child);
	}
	take_reply(preparation, reply);
}

/* Only the last create's outcome counts: an ancestor may exist and yet be closed to us. */
static void
on_created(const ZklReply *reply, void *argument)
{
	Preparation *preparation = argument;
	ZklStatus status = reply->status;

	if (status != ZKL_NO_NODE || preparation->outcome.status == ZKL_OK)
		preparation->outcome.status = status == ZKL_NODE_EXISTS ? ZKL_OK : status;
	take_reply(preparation, reply);
}

static void
create(Preparation *preparation, const char *path)
{
	if (path[0] != '\0')
		send_op(preparation, ZKL_VERB_CREATE, path, "", on_created, preparation);
}

/* Visits each path from the top, which is "", down to the root itself. */
static void
each_ancestor(Preparation *preparation, void (*visit)(Preparation *, const char *))
{
	char ancestor[ZKL_ROOT_MAX + 1];
	size_t len = strlen(preparation->root);

	for (size_t end = 0; end <= len; end++)
	{
		if (end < len && preparation->root[end] != '/')
			continue;
		strlcpy(ancestor, preparation->root, end + 1);
		visit(preparation, ancestor);
	}
}

static void
on_tried(const ZklReply *reply, void *argument)
{
	Preparation *preparation = argument;
	ZklStatus status = reply->status;

	/* ZKL_NODE_EXISTS is no failure: an earlier trial lost its connection and left its znode. */
	if (preparation->outcome.status == ZKL_OK && status != ZKL_NODE_EXISTS)
		preparation->outcome.status = status;
	take_reply(preparation, reply);
}

static void
on_trial_created(const ZklReply *reply, void *argument)
{
	if (!reply->lost && reply->status == ZKL_OK)
		zkl_session_note_zxid(zkl_session, reply->created_zxid);
	on_tried(reply, argument);
}

/* Learns our identity from the trial znode's ACL, provided that nobody has changed the ACL. */
static void
on_trial_acl(const ZklReply *reply, void *argument)
{
	const ZklAcl *acl = &reply->acl;

	if (acl->digest != NULL && acl->version == 0 &&
		strlen(acl->digest) < sizeof(zkl_saved->identity))
	{
		strlcpy(zkl_saved->identity, acl->digest, sizeof(zkl_saved->identity));
		zkl_saved->has_certificate = acl->has_certificate;
	}
	on_tried(reply, argument);
}

/*
 * Tries what a lock needs: reads the records znode, and creates an ephemeral znode. No lock's name
 * is encoded as "%trial-", so the znode cannot collide with a lock directory.
 */
static void
try_out(Preparation *preparation)
{
	char path[ZKL_ROOT_MAX + 32];

	snprintf(path, sizeof(path), "%s/%%trial-%llx", preparation->root,
			 (unsigned long long) zkl_saved->id);
	send_op(preparation, ZKL_VERB_GET, preparation->root, "/" ZKL_RECORDS, on_tried, preparation);
	zkl_reply_group_expect(&preparation->group);
	zkl_client_create_as_creator(path, on_trial_created, preparation);
	zkl_reply_group_expect(&preparation->group);
	zkl_client_read_acl(path, on_trial_acl, preparation);
	zkl_client_send(&(ZklOp){.verb = ZKL_VERB_DELETE, .path = path, .version = ZKL_ANY_VERSION},
					NULL, NULL, NULL);
}

static void
remember(const char *root)
{
	ZklStatusBoard *status = &zkl_shared->status;

	if (zkl_root_is_known(root))
		return;
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	strlcpy(status->roots[status->roots_added++ % ZKL_KNOWN_ROOTS], root, ZKL_ROOT_MAX + 1);
	LWLockRelease(zkl_shared->status_lock);
}

static void
report(const Preparation *preparation)
{
	bool is_server_wide = strcmp(preparation->root, zkl_settings.root) == 0;
	ZklRootReport *report =
		is_server_wide ? &zkl_shared->status.root : &zkl_shared->status.refused_root;

	if (is_server_wide)
		refusals = preparation->outcome.status == ZKL_OK ? 0 : refusals + 1;
	else if (preparation->outcome.status == ZKL_OK && strcmp(preparation->root, report->root) != 0)
		return;
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	report->is_known = true;
	report->status = preparation->outcome.status;
	strlcpy(report->root, preparation->root, sizeof(report->root));
	strlcpy(report->other, preparation->other, sizeof(report->other));
	LWLockRelease(zkl_shared->status_lock);
}

static void
finish(Preparation *preparation)
{
	ListCell *cell;

	preparation->outcome.lost = preparation->group.lost;
	preparations = list_delete_ptr(preparations, preparation);
	if (!preparation->outcome.lost && preparation->outcome.status == ZKL_OK)
		remember(preparation->root);
	if (!preparation->outcome.lost)
		report(preparation);
	foreach(cell, preparation->callers)
	{
		const Caller *caller = lfirst(cell);

		caller->callback(&preparation->outcome, caller->argument);
	}
	list_free_deep(preparation->callers);
	pfree(preparation);
}

static void
advance(Preparation *preparation)
{
	bool is_over = preparation->group.lost || preparation->outcome.status != ZKL_OK;

	if (preparation->exists)
		preparation->next_stage = Max(preparation->next_stage, TRY_OUT);

	zkl_reply_group_expect(&preparation->group);
	switch (is_over ? FINISH : preparation->next_stage++)
	{
		case LOOK_ABOVE:
			each_ancestor(preparation, look_at);
			break;
		case LOOK_BELOW:
			send_op(preparation, ZKL_VERB_LIST, preparation->root, "", on_listed, preparation);
			break;
		case CREATE:
			each_ancestor(preparation, create);
			send_op(preparation, ZKL_VERB_CREATE, preparation->root, "/" ZKL_RECORDS, on_created,
					preparation);
			break;
		case TRY_OUT:
			try_out(preparation);
			break;
		case FINISH:
			finish(preparation);
			return;
	}
	take_reply(preparation, NULL);
}

static void
add_caller(Preparation *preparation, ZklCallback callback, void *argument)
{
	Caller *caller;

	if (callback == NULL)
		return;
	caller = palloc(sizeof(Caller));
	*caller = (Caller){callback, argument};
	preparation->callers = lappend(preparation->callers, caller);
}

void
zkl_roots_prepare(const char *root, ZklCallback callback, void *argument)
{
	Preparation *preparation;
	ListCell *cell;

	foreach(cell, preparations)
	{
		if (strcmp(((Preparation *) lfirst(cell))->root, root) == 0)
		{
			add_caller(lfirst(cell), callback, argument);
			return;
		}
	}
	preparation = palloc0(sizeof(Preparation));
	strlcpy(preparation->root, root, sizeof(preparation->root));
	add_caller(preparation, callback, argument);
	preparations = lappend(preparations, preparation);

	/* The server-wide root takes precedence, even before it has been created. */
	if (zkl_settings.root_problem == NULL && zkl_roots_nest(root, zkl_settings.root))
		note_nesting(preparation, zkl_settings.root);
	advance(preparation);
}

void
zkl_roots_forget(void)
{
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	zkl_shared->status.roots_added = 0;
	zkl_shared->status.root.is_known = false;
	zkl_shared->roots_generation++;
	LWLockRelease(zkl_shared->status_lock);
}

static void
on_checked(const ZklReply *reply, void *argument)
{
	is_checking = false;
	checked_us = zkl_now_us();
}

int64
zkl_roots_work(int64 now_us)
{
	ZklStatusBoard *status = &zkl_shared->status;
	int64 due_us = ZKL_NEVER;

	if (is_checking || zkl_settings.root_problem != NULL)
		return ZKL_NEVER;
	if (checked_connection != zkl_connection_number() ||
		strcmp(status->root.root, zkl_settings.root) != 0)
		due_us = 0;
	else if (status->doubts_root || refusals > 0)
		due_us = checked_us +
				 (RETRY_US << (status->doubts_root ? 0 : Min(refusals - 1, RETRY_DOUBLINGS)));
	if (due_us > now_us)
		return due_us;
	checked_connection = zkl_connection_number();
	status->doubts_root = false;
	is_checking = true;
	zkl_roots_prepare(zkl_settings.root, on_checked, NULL);
	return ZKL_NEVER;
}

void
zkl_roots_check_again(void)
{
	checked_connection = 0;
}

bool
zkl_roots_is_checking(void)
{
	return is_checking || (zkl_connection_is_ready() && zkl_settings.root_problem == NULL &&
						   checked_connection != zkl_connection_number());
}

/*
 * close_acls.c
 *	  Walks each root in use once, and takes a certificate out of every creator-only ACL.
 *
 * Such an ACL names every identity that the server knew the creator by, so it admits anybody who
 * can reach the creator's TLS tunnel. Release 1.0 gave every znode this ACL. Now only a new root
 * gets it, until the worker has learnt its own digest. An ACL of any other form is somebody's
 * choice, and stays.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#include "shared/state.h"
#include "worker/lock/close_acls.h"
#include "worker/zookeeper/client.h"

/* Below a root, a job's record lies deepest. */
#define LEVELS_BELOW_ROOT 3
#define CHILDREN_MAX 100000

typedef struct Visit
{
	int levels; /* how many levels to descend from here */
	char path[FLEXIBLE_ARRAY_MEMBER];
} Visit;

static List *visits; /* a stack: the last is visited next */
static bool is_visiting;
static bool has_closed_any;
static uint32 roots_generation;
static uint64 roots_walked;

static void
add_visit(const char *path, size_t len, int levels)
{
	Visit *visit = palloc(offsetof(Visit, path) + len + 1);

	visit->levels = levels;
	strlcpy(visit->path, path, len + 1);
	visits = lappend(visits, visit);
}

/* A visit whose reply was lost is made again. */
static void
end_visit(const ZklReply *reply, void *visit)
{
	is_visiting = false;
	if (reply->lost)
		visits = lappend(visits, visit);
	else
		pfree(visit);
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	const Visit *visit = argument;

	for (int i = 0; i < reply->child_count; i++)
	{
		char path[ZKL_PATH_SIZE];
		size_t len = snprintf(path, sizeof(path), "%s/%s", visit->path, reply->children[i]);

		/* Do not descend into the mailboxes: messages are gone in a moment. */
		bool holds_messages =
			len >= strlen(ZKL_MESSAGES_DIRECTORY) && len < sizeof(path) &&
			strcmp(path + len - strlen(ZKL_MESSAGES_DIRECTORY), ZKL_MESSAGES_DIRECTORY) == 0;

		if (len < sizeof(path))
			add_visit(path, len, holds_messages ? 0 : visit->levels - 1);
	}
	end_visit(reply, argument);
}

static void
on_acl(const ZklReply *reply, void *argument)
{
	const Visit *visit = argument;
	const ZklAcl *acl = &reply->acl;
	int children = reply->child_count;
	bool is_open = acl->has_certificate && !acl->has_others && acl->digest != NULL &&
				   strcmp(acl->digest, zkl_saved->identity) == 0;
	bool descends;

	/*
	 * Do not descend unless a tunnel's certificate has been seen, on our connection or in an ACL.
	 */
	has_closed_any |= is_open;
	descends = (has_closed_any || zkl_saved->has_certificate) && visit->levels > 0 &&
			   children > 0 && children <= CHILDREN_MAX;
	if (is_open)
		zkl_client_write_acl(visit->path, acl->version, descends ? NULL : end_visit, argument);
	if (descends)
		zkl_client_send(&(ZklOp){.verb = ZKL_VERB_LIST, .path = visit->path}, NULL, on_listed,
						argument);
	else if (!is_open)
		end_visit(reply, argument);
}

static void
add_next_root(void)
{
	const ZklStatusBoard *status = &zkl_shared->status;
	const char *root;

	if (roots_generation != zkl_shared->roots_generation)
		roots_walked = 0;
	roots_generation = zkl_shared->roots_generation;
	if (roots_walked == status->roots_added)
		return;
	root = status->roots[roots_walked++ % ZKL_KNOWN_ROOTS];
	add_visit(root, strlen(root), LEVELS_BELOW_ROOT);
	for (size_t len = 1; len < strlen(root); len++)
		if (root[len] == '/')
			add_visit(root, len, 0);
}

/* One znode at a time, so that no grant waits behind the walk. */
void
zkl_close_acls_work(void)
{
	Visit *visit;

	if (is_visiting || zkl_saved->identity[0] == '\0')
		return;
	if (visits == NIL)
		add_next_root();
	if (visits == NIL)
		return;
	visit = llast(visits);
	visits = list_delete_last(visits);
	is_visiting = true;
	zkl_client_read_acl(visit->path, on_acl, visit);
}

/*
 * stale_messages.c
 *	  Deletes the messages to instances that have gone, one root and a few calls at a time.
 *
 * A root is cleared when its instances change, when a backend first uses it, and when it stops
 * being the server-wide one. The last may happen with a restart, so a file remembers that root.
 */
#include "postgres.h"

#include "storage/fd.h"

#include "shared/state.h"
#include "worker/peers/mailbox_io.h"
#include "worker/peers/peers.h"
#include "worker/peers/stale_messages.h"

/*
 * In the data directory. A copy on another instance does no harm: any instance may clear any root.
 */
#define ROOT_FILE "zklock.last_root"

/* A longer backlog takes several passes. */
#define NAMES_PER_PASS 32768

/* Not a multi: all instances delete the same messages, and a missing one would fail the multi. */
#define DELETES_AT_ONCE 64

typedef enum Stage
{
	IDLE,
	LISTING,
	DELETING
} Stage;

/* One root's clearing. */
typedef struct Pass
{
	Stage stage;
	char root[ZKL_ROOT_MAX + 1];
	ZklMessageName *names;
	int count;
	int deleting;
	bool is_partial;
	bool has_deleted;
	bool has_spared; /* a message whose addressee is registered */
	bool is_lost;
} Pass;

static Pass pass;

/*
 * The root that the file names. Once it is no longer the server-wide root, it is cleared every
 * session timeout until no message is left there.
 */
static char last_root[ZKL_ROOT_MAX + 1];
static bool has_last_root;
static int64 last_root_due_us;

static void
read_last_root(void)
{
	FILE *file = AllocateFile(ROOT_FILE, PG_BINARY_R);
	char line[ZKL_ROOT_MAX + 2] = "";

	if (file == NULL)
		return;
	has_last_root = fgets(line, sizeof(line), file) != NULL && line[0] == '/' &&
					zkl_root_clean(line, last_root) == NULL;
	FreeFile(file);
}

static void
write_last_root(const char *root)
{
	FILE *file = AllocateFile(ROOT_FILE, PG_BINARY_W);
	bool is_written = file != NULL && fputs(root[0] != '\0' ? root : "/", file) >= 0;

	if (file == NULL || FreeFile(file) != 0 || !is_written)
		ereport(LOG, errcode_for_file_access(),
				errmsg("zklock could not write file \"%s\": %m", ROOT_FILE));
	strlcpy(last_root, root, sizeof(last_root));
	has_last_root = true;
}

static void
send_under_root(ZklVerb verb, const char *directory, const char *node, ZklCallback callback)
{
	zkl_peers_send_under(pass.root, verb, directory, node, NULL, callback, NULL);
}

static int
compare_sessions(const void *left, const void *right)
{
	uint64 a = *(const uint64 *) left;
	uint64 b = *(const uint64 *) right;

	return (a > b) - (a < b);
}

/*
 * Returns the registered sessions, sorted. Under another root, a node of our own session was left
 * by a former worker, and is deleted.
 */
static uint64 *
registered_sessions(const ZklReply *reply, int *count)
{
	uint64 *sessions = palloc(reply->child_count * sizeof(uint64));

	*count = 0;
	for (int i = 0; i < reply->child_count; i++)
	{
		ZklPeer peer;

		if (!zkl_peer_parse(reply->children[i], &peer))
			continue;
		if (peer.session == zkl_peers.self.session && strcmp(pass.root, zkl_peers.root) != 0)
			send_under_root(ZKL_VERB_DELETE, ZKL_INSTANCES_DIRECTORY, reply->children[i], NULL);
		else
			sessions[(*count)++] = peer.session;
	}
	qsort(sessions, *count, sizeof(uint64), compare_sessions);
	return sessions;
}

/* The instances are listed after the messages, so a missing addressee has gone for good. */
static void
on_instances_listed(const ZklReply *reply, void *argument)
{
	ZklStatus status = reply->status;
	int listed = status == ZKL_OK || status == ZKL_NO_NODE ? pass.count : 0;
	int session_count;
	uint64 *sessions;

	pass.stage = DELETING;
	pass.count = 0;
	pass.is_lost |= reply->lost;
	if (pass.is_lost)
		return;
	sessions = registered_sessions(reply, &session_count);
	for (int i = 0; i < listed; i++)
	{
		if (bsearch(&pass.names[i].to, sessions, session_count, sizeof(uint64), compare_sessions))
			pass.has_spared = true;
		else if (pass.count < NAMES_PER_PASS)
			pass.names[pass.count++] = pass.names[i];
		else
			pass.is_partial = true;
	}
	pass.names = repalloc(pass.names, pass.count * sizeof(ZklMessageName));
	pfree(sessions);
}

static void
on_messages_listed(const ZklReply *reply, void *argument)
{
	pass.is_lost = reply->lost;
	pass.names = zkl_mailbox_io_parse_listing(reply, &pass.count);
}

static void
begin_pass(const char *root)
{
	pass = (Pass){.stage = LISTING};
	strlcpy(pass.root, root, sizeof(pass.root));
	send_under_root(ZKL_VERB_LIST, ZKL_MESSAGES_DIRECTORY, NULL, on_messages_listed);
	send_under_root(ZKL_VERB_LIST, ZKL_INSTANCES_DIRECTORY, NULL, on_instances_listed);
}

/* A message that another instance has just deleted counts as progress too. */
static void
on_deleted(const ZklReply *reply, void *argument)
{
	ZklStatus status = reply->status;

	pass.deleting--;
	pass.is_lost |= reply->lost;
	pass.has_deleted |= status == ZKL_OK || status == ZKL_NO_NODE;
}

static void
delete_some(void)
{
	for (int i = 0; i < DELETES_AT_ONCE && pass.count > 0; i++)
	{
		pass.deleting++;
		zkl_mailbox_io_delete(pass.root, &pass.names[--pass.count], on_deleted);
	}
}

static bool
has_left_last_root(void)
{
	return has_last_root && strcmp(last_root, zkl_peers.root) != 0;
}

static void
end_pass(int64 now_us)
{
	char root[ZKL_ROOT_MAX + 1];

	pfree(pass.names);
	pass.stage = IDLE;
	strlcpy(root, pass.root, sizeof(root));
	if (pass.is_lost || (pass.is_partial && pass.has_deleted))
		begin_pass(root);
	else if (has_left_last_root() && strcmp(root, last_root) == 0)
	{
		/* The addressee may be our own former session, which has yet to expire. */
		last_root_due_us = pass.has_spared ? now_us + zkl_shared->table->lease.timeout_us : 0;
		if (!pass.has_spared)
			write_last_root(zkl_peers.root);
	}
}

/* The worker alone writes the known roots, so it reads them with no lock. */
static const char *
next_known_root(void)
{
	static uint32 generation;
	static uint64 seen;
	static char skipped[ZKL_ROOT_MAX + 1]; /* as the server-wide one */
	const ZklStatusBoard *status = &zkl_shared->status;

	if (generation != zkl_shared->roots_generation || strcmp(skipped, zkl_peers.root) != 0)
	{
		generation = zkl_shared->roots_generation;
		strlcpy(skipped, zkl_peers.root, sizeof(skipped));
		seen = status->roots_added - Min(status->roots_added, ZKL_KNOWN_ROOTS);
	}
	while (seen < status->roots_added)
	{
		const char *root = status->roots[seen++ % ZKL_KNOWN_ROOTS];

		if (strcmp(root, skipped) != 0)
			return root;
	}
	return NULL;
}

static const char *
next_root(int64 now_us)
{
	static uint64 seen_changes;

	if (has_left_last_root() && last_root_due_us <= now_us)
		return last_root;
	if (seen_changes == zkl_peers.changes)
		return next_known_root();
	seen_changes = zkl_peers.changes;
	return zkl_peers.root;
}

int64
zkl_stale_messages_work(int64 now_us)
{
	const char *root;

	if (zkl_peers.state != ZKL_JOINED || pass.stage == LISTING || pass.deleting > 0)
		return ZKL_NEVER;
	if (!has_last_root)
		read_last_root();
	if (!has_last_root)
		write_last_root(zkl_peers.root);
	if (pass.stage == DELETING && pass.count > 0 && !pass.is_lost)
		delete_some();
	else if (pass.stage == DELETING)
		end_pass(now_us);
	if (pass.stage == IDLE && (root = next_root(now_us)) != NULL)
		begin_pass(root);
	return pass.stage == IDLE && has_left_last_root() ? last_root_due_us : ZKL_NEVER;
}

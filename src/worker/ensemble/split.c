/*
 * split.c
 *	  Decides from the comparisons whether the servers are split into several ensembles.
 *
 * Two servers that were found to differ still count as different while one is down, and after a
 * restart of the worker. That ends only when both are found in our ensemble, or one is removed from
 * zklock.hosts.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "worker/ensemble/split.h"
#include "worker/zookeeper/connection.h"
#include "worker/zookeeper/saved_session.h"
#include "worker/zookeeper/servers.h"

#define FIRST_SAVED (zkl_saved->servers)
#define END_OF_SAVED (zkl_saved->servers + ZKL_SERVERS_MAX)

StaticAssertDecl(ZKL_SERVERS_MAX <= 64, "each server needs a bit");

static bool is_review_due = true;

static uint64
bit_of(const ZklSavedServer *saved)
{
	return UINT64CONST(1) << (saved - zkl_saved->servers);
}

static void
reconcile(ZklSavedServer *a, ZklSavedServer *b)
{
	a->differs_from &= ~bit_of(b);
	b->differs_from &= ~bit_of(a);
}

static void
forget(ZklSavedServer *saved)
{
	for (ZklSavedServer *other = FIRST_SAVED; other < END_OF_SAVED; other++)
		reconcile(saved, other);
	*saved = (ZklSavedServer){0};
}

static ZklSavedServer *
find_or_add(const ZklServer *server)
{
	ZklSavedServer *oldest = &zkl_saved->servers[zkl_saved->servers_added % ZKL_SERVERS_MAX];

	for (ZklSavedServer *saved = FIRST_SAVED; saved < END_OF_SAVED; saved++)
	{
		if (zkl_server_equal(&saved->server, server))
			return saved;
	}
	zkl_saved->servers_added++;
	forget(oldest);
	oldest->server = *server;
	return oldest;
}

void
zkl_split_note_session(void)
{
	ZklSavedServer *current = find_or_add(zkl_connection_server());

	current->served = current->shared = zkl_saved->id;
}

void
zkl_split_note_passed_over(const ZklServer *server)
{
	ZklSavedServer *saved = find_or_add(server);

	if (saved->shared != zkl_saved->id && !zkl_shared->status.is_split)
		saved->passed_over = zkl_saved->id;
}

void
zkl_split_note_same(const ZklServer *server)
{
	ZklSavedServer *saved = find_or_add(server);

	saved->shared = zkl_saved->id;
	saved->passed_over = 0;
	for (ZklSavedServer *other = FIRST_SAVED; other < END_OF_SAVED; other++)
	{
		if (other->shared == zkl_saved->id)
			reconcile(saved, other);
	}
}

/*
 * Did this session go on granting without comparing the server? Only the label is matched, since
 * the name may have had another address then, or none.
 */
static bool
was_passed_over(const ZklServer *server)
{
	for (const ZklSavedServer *saved = FIRST_SAVED; saved < END_OF_SAVED; saved++)
		if (saved->passed_over == zkl_saved->id && strcmp(saved->server.label, server->label) == 0)
			return true;
	return false;
}

void
zkl_split_note_foreign(const ZklServer *server)
{
	ZklSavedServer *current = find_or_add(zkl_connection_server());
	ZklSavedServer *saved = find_or_add(server);

	saved->shared = 0;
	saved->differs_from |= bit_of(current);
	current->differs_from |= bit_of(saved);
	is_review_due = true;

	/*
	 * If the foreign server has served our session, it will expire the session and give its locks
	 * away. If we granted locks while that server could not be compared, it may have given the same
	 * locks to another instance.
	 */
	if (saved->served == zkl_saved->id || was_passed_over(server))
		zkl_connection_abandon(ZKL_SESSION_IN_TWO_ENSEMBLES);
}

/*
 * Forgets the servers that zklock.hosts no longer leads to. A name that has no address for now may
 * still stand for its former address, so its server is kept.
 */
static void
forget_unlisted(void)
{
	ZklServer *listed = palloc(ZKL_SERVERS_MAX * sizeof(ZklServer));
	bool is_final;
	int count = zkl_servers_list(listed, &is_final);

	for (ZklSavedServer *saved = FIRST_SAVED; saved < END_OF_SAVED; saved++)
	{
		bool has_name = false;
		bool has_address = false;

		for (int i = 0; i < count; i++)
		{
			if (strcmp(listed[i].label, saved->server.label) != 0)
				continue;
			has_name = true;
			has_address |=
				listed[i].address[0] == '\0' || zkl_server_equal(&listed[i], &saved->server);
		}
		if (!has_address && saved->server.label[0] != '\0')
		{
			ZklSavedServer former = *saved;

			forget(saved);
			if (has_name)
				*saved =
					(ZklSavedServer){.server = former.server, .passed_over = former.passed_over};
		}
	}
	pfree(listed);
}

static void
publish(const ZklServer *one, const ZklServer *other)
{
	ZklStatusBoard *status = &zkl_shared->status;

	if (!status->is_split)
		ereport(
			WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("ZooKeeper servers %s and %s are not one ensemble", one->label, other->label),
			errdetail("zklock grants no lock until they are, or \"zklock.hosts\" is corrected."));
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	status->split[0] = *one;
	status->split[1] = *other;
	status->is_split = true;
	LWLockRelease(zkl_shared->status_lock);
}

void
zkl_split_review(void)
{
	if (!is_review_due && !zkl_shared->status.is_split)
		return;
	is_review_due = false;
	forget_unlisted();
	for (ZklSavedServer *saved = FIRST_SAVED; saved < END_OF_SAVED; saved++)
	{
		if (saved->differs_from != 0)
		{
			publish(&saved->server,
					&zkl_saved->servers[pg_rightmost_one_pos64(saved->differs_from)].server);
			return;
		}
	}
	if (atomic_exchange(&zkl_shared->status.is_split, false))
		ereport(LOG, errmsg("zklock no longer knows of two ensembles in \"zklock.hosts\""));
}

/* A bit for each server in the hosts that has served the session. */
static uint64
find_serving(void)
{
	uint64 serving = 0;

	forget_unlisted();
	for (ZklSavedServer *saved = FIRST_SAVED; saved < END_OF_SAVED; saved++)
	{
		if (zkl_saved->id != 0 && saved->served == zkl_saved->id)
			serving |= bit_of(saved);
	}
	return serving;
}

bool
zkl_split_is_foreign(const ZklServer *server)
{
	return zkl_shared->status.is_split && (find_serving() & find_or_add(server)->differs_from) != 0;
}

bool
zkl_split_may_be_foreign(const ZklServer *server)
{
	return find_serving() != 0 && find_or_add(server)->shared != zkl_saved->id;
}

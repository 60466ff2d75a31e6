/*
 * split.c
 *	  Decides from the probes' results whether the servers are split into several ensembles.
 *
 * Two servers that were found to differ go on counting so while one is down, and across a restart
 * of the worker. Only finding both in our ensemble, or removing one from the hosts, ends that.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "worker/connection.h"
#include "worker/keeper.h"
#include "worker/servers.h"
#include "worker/split.h"

#define FIRST_KEPT (zkl_kept->servers)
#define END_OF_KEPT (zkl_kept->servers + ZKL_SERVERS_MAX)

StaticAssertDecl(ZKL_SERVERS_MAX <= 64, "each server needs a bit");

static bool is_review_due = true;

static uint64
bit_of(const ZklKeptServer *kept)
{
	return UINT64CONST(1) << (kept - zkl_kept->servers);
}

static void
reconcile(ZklKeptServer *a, ZklKeptServer *b)
{
	a->differs_from &= ~bit_of(b);
	b->differs_from &= ~bit_of(a);
}

static void
forget(ZklKeptServer *kept)
{
	for (ZklKeptServer *other = FIRST_KEPT; other < END_OF_KEPT; other++)
		reconcile(kept, other);
	*kept = (ZklKeptServer){0};
}

static ZklKeptServer *
recall(const ZklServer *server)
{
	ZklKeptServer *oldest = &zkl_kept->servers[zkl_kept->servers_added % ZKL_SERVERS_MAX];

	for (ZklKeptServer *kept = FIRST_KEPT; kept < END_OF_KEPT; kept++)
	{
		if (zkl_server_equal(&kept->server, server))
			return kept;
	}
	zkl_kept->servers_added++;
	forget(oldest);
	oldest->server = *server;
	return oldest;
}

void
zkl_split_note_session(void)
{
	ZklKeptServer *current = recall(zkl_connection_server());

	current->served = current->shared = zkl_kept->id;
}

void
zkl_split_note_passed_over(const ZklServer *server)
{
	ZklKeptServer *kept = recall(server);

	if (kept->shared != zkl_kept->id && !zkl_shared->status.is_split)
		kept->passed_over = zkl_kept->id;
}

void
zkl_split_note_same(const ZklServer *server)
{
	ZklKeptServer *kept = recall(server);

	kept->shared = zkl_kept->id;
	kept->passed_over = 0;
	for (ZklKeptServer *other = FIRST_KEPT; other < END_OF_KEPT; other++)
	{
		if (other->shared == zkl_kept->id)
			reconcile(kept, other);
	}
}

/* The name may have had another address then, or none. */
static bool
was_passed_over(const ZklServer *server)
{
	for (const ZklKeptServer *kept = FIRST_KEPT; kept < END_OF_KEPT; kept++)
		if (kept->passed_over == zkl_kept->id && strcmp(kept->server.label, server->label) == 0)
			return true;
	return false;
}

void
zkl_split_note_foreign(const ZklServer *server)
{
	ZklKeptServer *current = recall(zkl_connection_server());
	ZklKeptServer *kept = recall(server);

	kept->shared = 0;
	kept->differs_from |= bit_of(current);
	current->differs_from |= bit_of(kept);
	is_review_due = true;

	/*
	 * If it has served the session, it will expire that and give its locks away. If locks were
	 * granted while it could not be asked, another instance may have the same ones from it.
	 */
	if (kept->served == zkl_kept->id || was_passed_over(server))
		zkl_connection_abandon(ZKL_SESSION_IN_TWO_ENSEMBLES);
}

/* A name that has no address for now may still stand for the one that it had. */
static void
forget_unlisted(void)
{
	ZklServer *listed = palloc(ZKL_SERVERS_MAX * sizeof(ZklServer));
	bool is_final;
	int count = zkl_servers_list(listed, &is_final);

	for (ZklKeptServer *kept = FIRST_KEPT; kept < END_OF_KEPT; kept++)
	{
		bool has_name = false;
		bool has_address = false;

		for (int i = 0; i < count; i++)
		{
			if (strcmp(listed[i].label, kept->server.label) != 0)
				continue;
			has_name = true;
			has_address |=
				listed[i].address[0] == '\0' || zkl_server_equal(&listed[i], &kept->server);
		}
		if (!has_address && kept->server.label[0] != '\0')
		{
			ZklKeptServer former = *kept;

			forget(kept);
			if (has_name)
				*kept = (ZklKeptServer){.server = former.server, .passed_over = former.passed_over};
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
	for (ZklKeptServer *kept = FIRST_KEPT; kept < END_OF_KEPT; kept++)
	{
		if (kept->differs_from != 0)
		{
			publish(&kept->server,
					&zkl_kept->servers[pg_rightmost_one_pos64(kept->differs_from)].server);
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
	for (ZklKeptServer *kept = FIRST_KEPT; kept < END_OF_KEPT; kept++)
	{
		if (zkl_kept->id != 0 && kept->served == zkl_kept->id)
			serving |= bit_of(kept);
	}
	return serving;
}

bool
zkl_split_is_foreign(const ZklServer *server)
{
	return zkl_shared->status.is_split && (find_serving() & recall(server)->differs_from) != 0;
}

bool
zkl_split_may_be_foreign(const ZklServer *server)
{
	return find_serving() != 0 && recall(server)->shared != zkl_kept->id;
}

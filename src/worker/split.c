/*
 * split.c
 *	  Decides from the probes' results whether the servers are split into several ensembles.
 *
 * A server that was found to differ goes on counting so while it is down, and across a restart of
 * the worker. Only a probe that finds it in our ensemble, or its removal from the hosts, ends that.
 */
#include "postgres.h"

#include "worker/connection.h"
#include "worker/keeper.h"
#include "worker/servers.h"
#include "worker/split.h"

static bool is_review_due = true;

static ZklKeptServer *
recall(const ZklServer *server)
{
	ZklKeptServer *kept = zkl_kept->servers;

	for (; kept < zkl_kept->servers + ZKL_SERVERS_MAX; kept++)
		if (zkl_server_equal(&kept->server, server))
			return kept;
	kept = &zkl_kept->servers[zkl_kept->servers_added++ % ZKL_SERVERS_MAX];
	*kept = (ZklKeptServer){.server = *server};
	return kept;
}

void
zkl_split_note_session(void)
{
	recall(zkl_connection_server())->session = zkl_kept->id;
	is_review_due = true;
}

void
zkl_split_note_probe(const ZklServer *server, bool is_same_ensemble)
{
	ZklKeptServer *kept = recall(server);

	kept->differs = !is_same_ensemble;
	is_review_due = true;

	/* One of the two has left the other, which will expire the session and give its locks away. */
	if (kept->differs && kept->session == zkl_kept->id)
	{
		recall(zkl_connection_server())->differs = true;
		zkl_connection_abandon(ZKL_SESSION_IN_TWO_ENSEMBLES);
	}
}

/* A name that has no address for now may still stand for the one that it had. */
static void
forget_unlisted(void)
{
	ZklServer *listed = palloc(ZKL_SERVERS_MAX * sizeof(ZklServer));
	bool is_final;
	int count = zkl_servers_list(listed, &is_final);

	for (ZklKeptServer *kept = zkl_kept->servers; kept < zkl_kept->servers + ZKL_SERVERS_MAX;
		 kept++)
	{
		bool is_listed = false;

		for (int i = 0; i < count; i++)
			is_listed |= listed[i].address[0] != '\0'
							 ? zkl_server_equal(&listed[i], &kept->server)
							 : strcmp(listed[i].label, kept->server.label) == 0;
		kept->differs &= is_listed;
	}
	pfree(listed);
}

/* The first server other than this one that differs, or NULL. */
static ZklKeptServer *
find_differing(const ZklKeptServer *other)
{
	for (ZklKeptServer *kept = zkl_kept->servers; kept < zkl_kept->servers + ZKL_SERVERS_MAX;
		 kept++)
		if (kept->differs && kept != other)
			return kept;
	return NULL;
}

static void
publish(const ZklKeptServer *one, const ZklKeptServer *other)
{
	ZklStatusBoard *status = &zkl_shared->status;

	if (other == NULL)
	{
		if (atomic_exchange(&status->is_split, false))
			ereport(LOG, errmsg("zklock no longer knows of two ensembles in \"zklock.hosts\""));
		return;
	}
	if (!status->is_split)
		ereport(
			WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("ZooKeeper servers %s and %s are not one ensemble", one->server.label,
				   other->server.label),
			errdetail("zklock grants no lock until they are, or \"zklock.hosts\" is corrected."));
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	status->split[0] = one->server;
	status->split[1] = other->server;
	status->is_split = true;
	LWLockRelease(zkl_shared->status_lock);
}

void
zkl_split_review(void)
{
	ZklKeptServer *one;

	if (!is_review_due && !zkl_shared->status.is_split)
		return;
	forget_unlisted();
	if (zkl_connection_is_ready())
	{
		one = recall(zkl_connection_server());
		one->differs = find_differing(one) != NULL;
		is_review_due = false;
	}
	else
		one = find_differing(NULL);
	publish(one, one != NULL ? find_differing(one) : NULL);
}

bool
zkl_split_is_foreign(const ZklServer *server)
{
	const ZklKeptServer *kept = recall(server);

	return zkl_shared->status.is_split && kept->differs && kept->session != zkl_kept->id;
}

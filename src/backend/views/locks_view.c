/*
 * locks_view.c
 *	  The rows of zk_locks and zk_local_locks, and who may see what of them.
 *
 * As in pg_locks, anybody sees the queues, but only those of their own root. A role belongs to
 * one instance: a role of the same name on a peer may be somebody else, so no row of a peer counts
 * as the reader's own.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/lock/arguments.h"
#include "backend/process/slot.h"
#include "backend/views/lock_listing.h"
#include "backend/views/rows.h"
#include "shared/settings.h"

static bool
sees_all(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static Datum
name_blocker(const ZklEntry *blocker)
{
	ZklText name = blocker->backend.pid != 0 ? blocker->instance->name : blocker->ticket;
	char *shown = zkl_text_for_message(name.bytes, name.len);

	return CStringGetTextDatum(
		blocker->backend.pid != 0 ? psprintf("%d@%s", blocker->backend.pid, shown) : shown);
}

/* Names the holders in the waiter's way or, if there are none, the waiter that blocks it. */
static Datum
blockers_of(const ZklClusterSnapshot *cluster, const ZklEntry *waiter)
{
	Datum *names = palloc((waiter->first_waiter - waiter->head + 1) * sizeof(Datum));
	const ZklEntry *blocker;
	int count = 0;

	if (waiter->upstream.len > 0)
		names[count++] = CStringGetTextDatum(
			psprintf("replication from %s",
					 zkl_text_for_message(waiter->upstream.bytes, waiter->upstream.len)));
	else
	{
		int cursor = 0;

		while ((blocker = zkl_cluster_snapshot_next_blocker(cluster, waiter, &cursor)) != NULL)
			if (blocker->granted || count == 0)
				names[count++] = name_blocker(blocker);
	}
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static void
put_details(ZklRows *rows, const ZklEntry *entry, bool is_shown)
{
	static const char *const scopes[] = {"", "session", "transaction", "both"};

	zkl_rows_put_text(rows, is_shown, entry->backend.user);
	zkl_rows_put_text(rows, is_shown, entry->backend.database);
	zkl_rows_put_text(rows, is_shown, entry->backend.application);
	zkl_rows_put_text(rows, is_shown,
					  zkl_text(scopes[(entry->counts[0] > 0) + 2 * (entry->counts[1] > 0)]));
	zkl_rows_put(rows, is_shown,
				 Int64GetDatum(entry->granted ? (int64) entry->counts[0] + entry->counts[1] : 0));
	zkl_rows_put(rows, is_shown && IS_VALID_TIMESTAMP(entry->since),
				 TimestampTzGetDatum(entry->since));
}

static void
put_entry(ZklRows *rows, const ZklClusterSnapshot *cluster, const ZklEntry *entry, bool has_details)
{
	bool is_bare = entry->backend.pid == 0;

	zkl_rows_put_text(rows, true, entry->name);
	zkl_rows_put_text(rows, true, zkl_text(zkl_mode_name(entry->mode)));
	zkl_rows_put(rows, true, BoolGetDatum(entry->granted));
	zkl_rows_put_text(rows, true, entry->instance->name);
	zkl_rows_put(rows, !is_bare, Int32GetDatum(entry->backend.pid));
	put_details(rows, entry, has_details && !is_bare);
	zkl_rows_put(rows, !entry->granted && entry->upstream.len == 0,
				 Int32GetDatum((int) (entry - cluster->entries) - entry->first_waiter + 1));
	zkl_rows_put(rows, !entry->granted, entry->granted ? 0 : blockers_of(cluster, entry));
	zkl_rows_put(rows, entry->mode == ZKL_PERMIT, Int32GetDatum(entry->permits));
	zkl_rows_put_text(rows, true, entry->root.len > 0 ? entry->root : zkl_text("/"));
	zkl_rows_put_text(rows, true, entry->ticket);
	zkl_rows_put(rows, entry->terminated_at != 0 && IS_VALID_TIMESTAMP(entry->terminated_at),
				 TimestampTzGetDatum(entry->terminated_at));
	zkl_rows_next(rows);
}

static Datum
show(FunctionCallInfo fcinfo, ZklClusterSnapshot cluster)
{
	bool is_privileged = sees_all();
	ZklRows rows;

	zkl_rows_begin(&rows, fcinfo);
	for (int i = 0; i < cluster.entry_count; i++)
	{
		const ZklEntry *entry = &cluster.entries[i];
		bool is_local = entry->instance == cluster.instances;

		if (is_privileged)
			put_entry(&rows, &cluster, entry, true);
		else if (zkl_settings.root_problem == NULL &&
				 zkl_text_compare(entry->root, zkl_text(zkl_settings.root)) == 0)
			put_entry(&rows, &cluster, entry,
					  is_local && has_privs_of_role(GetUserId(), entry->backend.role));
	}
	zkl_rows_end(&rows);
	return 0;
}

PG_FUNCTION_INFO_V1(zk_locks);
Datum
zk_locks(PG_FUNCTION_ARGS)
{
	zkl_slot_attach();
	return show(fcinfo, zkl_lock_listing_of_cluster(sees_all()));
}

PG_FUNCTION_INFO_V1(zk_local_locks);
Datum
zk_local_locks(PG_FUNCTION_ARGS)
{
	zkl_slot_attach();
	return show(fcinfo, zkl_lock_listing_local());
}

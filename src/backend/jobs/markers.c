/*
 * markers.c
 *	  Keeps a row for each run in the run's own transaction, and settles doubts by those rows.
 *
 * The table is used below the executor. So its callers need no rights on it, nothing depends on
 * their search path or isolation level, and two jobs never wait for each other's rows. It has no
 * index, since the runs prune it: it holds about as many rows as runs have overlapped.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_subscription_rel.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "backend/jobs/durability.h"
#include "backend/jobs/markers.h"
#include "backend/jobs/whole_job.h"
#include "shared/compat.h"
#include "shared/settings.h"
#include "shared/state.h"

#define TABLE_NAME "zk_job_markers"
#define PRUNED_PER_RUN 4

enum
{
	COLUMN_RUN,
	COLUMN_KEY,
	COLUMN_COUNT
};

/* Sees the rows of transactions in progress too, and takes no predicate locks. */
typedef struct Scan
{
	Relation table;
	SnapshotData snapshot;
	TableScanDesc heap;
	HeapTuple row;
	uint64 run;
	Datum key;
	bool is_committed;
} Scan;

/* A committed row that nobody is deleting. */
typedef struct Marker
{
	ItemPointerData tid;
	TransactionId inserter;
	uint64 run;
	Datum key;
} Marker;

Oid
zkl_markers_table(Oid function)
{
	Oid table = get_relname_relid(TABLE_NAME, get_func_namespace(function));

	if (!OidIsValid(table) || get_rel_persistence(table) != RELPERSISTENCE_PERMANENT ||
		getExtensionOfObject(RelationRelationId, table) !=
			getExtensionOfObject(ProcedureRelationId, function) ||
		get_atttype(table, COLUMN_RUN + 1) != INT8OID ||
		get_atttype(table, COLUMN_KEY + 1) != BYTEAOID ||
		get_attname(table, COLUMN_COUNT + 1, true) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("zklock's table \"%s\" has been moved or altered", TABLE_NAME),
				errhint("Undo that, or drop the extension and create it again."));
	return table;
}

/*
 * Copies of one data directory share all of PostgreSQL's identifiers, so the host, port and
 * instance name are hashed too. The relfilenode changes if the table is truncated. Mistaking a
 * run's own home for another is safe: that only leaves a tick in doubt.
 */
uint64
zkl_markers_home(Oid table)
{
	Relation relation = table_open(table, AccessShareLock);
	char instance[ZKL_INSTANCE_NAME_SIZE];
	char host[256] = "";
	char *home;

	zkl_settings_instance_name(instance);
	gethostname(host, sizeof(host) - 1);
	home =
		psprintf(UINT64_FORMAT " %u %u %u %s:%d %s", GetSystemIdentifier(), zkl_current_timeline(),
				 MyDatabaseId, relation->rd_rel->relfilenode, host, PostPortNumber, instance);
	table_close(relation, NoLock);
	return hash_bytes_extended((const unsigned char *) home, (int) strlen(home), 0);
}

static void
begin_scan(Scan *scan, Oid table, LOCKMODE mode)
{
	scan->table = table_open(table, mode);
	InitDirtySnapshot(scan->snapshot);
	scan->heap = table_beginscan(scan->table, &scan->snapshot, 0, NULL);
}

static bool
next_marker(Scan *scan)
{
	while ((scan->row = heap_getnext(scan->heap, ForwardScanDirection)) != NULL)
	{
		Datum values[COLUMN_COUNT];
		bool nulls[COLUMN_COUNT];

		heap_deform_tuple(scan->row, RelationGetDescr(scan->table), values, nulls);
		if (nulls[COLUMN_RUN] || nulls[COLUMN_KEY])
			continue;
		scan->run = DatumGetUInt64(values[COLUMN_RUN]);
		scan->key = values[COLUMN_KEY];
		scan->is_committed =
			!TransactionIdIsValid(scan->snapshot.xmin) &&
			!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(scan->row->t_data));
		return true;
	}
	return false;
}

static void
end_scan(Scan *scan)
{
	table_endscan(scan->heap);
	table_close(scan->table, NoLock);
}

/* The root, a zero byte and the name: too short ever to be toasted. */
static Datum
key_to_datum(const ZklKey *key)
{
	char bytes[sizeof(key->bytes) + 1];

	memcpy(bytes, key->bytes, key->root_len);
	bytes[key->root_len] = '\0';
	memcpy(bytes + key->root_len + 1, zkl_key_name(key), key->name_len);
	return PointerGetDatum(cstring_to_text_with_len(bytes, key->root_len + 1 + key->name_len));
}

static bool
key_from_datum(ZklKey *key, Datum datum)
{
	const bytea *value = DatumGetByteaPP(datum);
	const char *root = VARDATA_ANY(value);
	int root_len = (int) strnlen(root, VARSIZE_ANY_EXHDR(value));
	int name_len = (int) VARSIZE_ANY_EXHDR(value) - root_len - 1;

	if (root_len > ZKL_ROOT_MAX || name_len < 1 || name_len > ZKL_NAME_MAX)
		return false;
	zkl_key_init(key, root, root_len, root + root_len + 1, name_len);
	return true;
}

static bool
is_subscribed_to(Oid table)
{
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* For a run whose marker is committed. Returns whether the record now says that it is done. */
static bool
record_as_done(Oid table, ZklRecord *record, uint64 run)
{
	const ZklRun *unfinished = zkl_job_find_unfinished(&record->job, run);

	if (unfinished == NULL)
		return true;

	/* A subscriber gets a commit whether or not the publisher's standbys have confirmed it. */
	if (is_subscribed_to(table) && unfinished->home != zkl_markers_home(table))
		return false;
	if (zkl_all_commits_are_durable())
		return zkl_whole_job_finish(record, run, NULL);
	zkl_note_doubt();
	return false;
}

static bool
may_delete(Oid table, const Marker *marker, ZklRecord *own_record)
{
	ZklRecord record;

	if (!key_from_datum(&record.key, marker->key))
		return true;
	if (zkl_key_equal(&record.key, &own_record->key))
		return record_as_done(table, own_record, marker->run);
	return zkl_store_try_read(&record) && record_as_done(table, &record, marker->run);
}

static int
compare_newest_first(const ListCell *left, const ListCell *right)
{
	TransactionId a = ((const Marker *) lfirst(left))->inserter;
	TransactionId b = ((const Marker *) lfirst(right))->inserter;

	return TransactionIdPrecedes(a, b) - TransactionIdPrecedes(b, a);
}

/*
 * Lists the committed markers, newest first. The caller's snapshot keeps their places in the
 * table from being reused, even if another backend deletes the rows.
 */
static List *
list_committed(Scan *scan)
{
	List *markers = NIL;

	while (next_marker(scan))
	{
		Marker *marker;

		if (!scan->is_committed || TransactionIdIsValid(scan->snapshot.xmax))
			continue;
		marker = palloc(sizeof(Marker));
		*marker = (Marker){.tid = scan->row->t_self,
						   .inserter = HeapTupleHeaderGetXmin(scan->row->t_data),
						   .run = scan->run,
						   .key = PointerGetDatum(DatumGetByteaPCopy(scan->key))};
		markers = lappend(markers, marker);
	}
	list_sort(markers, compare_newest_first);
	return markers;
}

/*
 * A marker whose record is out of reach, as under an old root and password, may yet be needed, and
 * stays. Pruning stops at the first such marker, so any number of them cost one read. Markers are
 * taken newest first, so that an old one does not keep newer ones from being pruned.
 */
static void
prune(Scan *scan, ZklRecord *own_record, int64 most)
{
	List *markers = list_committed(scan);

	for (int i = 0; i < Min(most, list_length(markers)); i++)
	{
		Marker *marker = list_nth(markers, i);
		TM_FailureData failure;

		if (!may_delete(RelationGetRelid(scan->table), marker, own_record))
			break;

		/* Do not wait for another transaction that is deleting the same row. */
		table_tuple_delete(scan->table, &marker->tid, GetCurrentCommandId(true), SnapshotAny,
						   InvalidSnapshot, false, &failure, false);
	}
}

void
zkl_markers_add(Oid table, ZklRecord *record, int ordinal)
{
	Datum values[] = {UInt64GetDatum(record->job.runs[0].id), key_to_datum(&record->key)};
	bool nulls[COLUMN_COUNT] = {0};
	Scan scan;

	/* The statement's own snapshot may have been given up while it waited. */
	PushActiveSnapshot(GetTransactionSnapshot());
	begin_scan(&scan, table, RowExclusiveLock);

	/*
	 * Pruning scans the transaction's own markers too. So only runs 1, 2, 4, 8 and so on prune, and
	 * each may delete twice as many as the one before.
	 */
	if ((ordinal & (ordinal - 1)) == 0)
		prune(&scan, record, (int64) PRUNED_PER_RUN * ordinal);
	simple_heap_insert(scan.table, heap_form_tuple(RelationGetDescr(scan.table), values, nulls));
	end_scan(&scan);
	PopActiveSnapshot();
}

/*
 * A marker is inserted before "committing" is stored, so a missing marker means that the run's
 * transaction ended without a commit. If the marker was pruned instead, the run has been recorded
 * as done since the record was read, and it stays so.
 */
static void
settle(Oid table, ZklRecord *record, const ZklRun *run)
{
	bool found = false;
	Scan scan;

	begin_scan(&scan, table, AccessShareLock);
	while (!found && next_marker(&scan))
		found = scan.run == run->id;
	end_scan(&scan);
	if (found && scan.is_committed)
		record_as_done(table, record, run->id);
	else if (!found && !RecoveryInProgress() && run->home == zkl_markers_home(table))
		zkl_whole_job_finish(record, run->id, "the runner vanished, and its commit did not happen");
}

void
zkl_markers_settle(Oid table, ZklRecord *record)
{
	ZklJob seen = record->job;

	for (const ZklRun *run = seen.runs; run < seen.runs + seen.run_count; run++)
		if (run->state == ZKL_RUN_COMMITTING)
			settle(table, record, run);
}

List *
zkl_markers_roots(Oid table)
{
	List *roots = NIL;
	ZklKey key;
	Scan scan;

	begin_scan(&scan, table, AccessShareLock);
	while (next_marker(&scan))
		if (key_from_datum(&key, scan.key))
			roots = list_append_unique(roots, makeString(pnstrdup(key.bytes, key.root_len)));
	end_scan(&scan);
	return roots;
}

/*
 * settler.c
 *	  The background process that settles the jobs in doubt, in one database after another.
 *
 * Nothing says where a run took place, so each database looks at the records under every root
 * that it is known to use.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "backend/jobs/markers.h"
#include "backend/jobs/whole_job.h"
#include "backend/process/slot.h"
#include "shared/jobs/settler.h"
#include "shared/settings.h"

PGDLLEXPORT void zkl_settler_main(Datum database);

/* The connection limit of a database whose DROP was interrupted. */
#define BEING_DROPPED (-2)

static List *
list_databases(void)
{
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple row;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(TopMemoryContext);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		const FormData_pg_database *database = (Form_pg_database) GETSTRUCT(row);

		if (database->datallowconn && !database->datistemplate &&
			database->datconnlimit != BEING_DROPPED)
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

static void
visit_databases(void)
{
	List *databases = list_databases();

	for (int i = 0; i < list_length(databases); i++)
	{
		BackgroundWorkerHandle *settler = zkl_settler_start(list_nth_oid(databases, i));

		if (settler == NULL || WaitForBackgroundWorkerShutdown(settler) != BGWH_STOPPED)
			break;
	}
}

/* Returns the one column of the query's rows, as strings. */
static List *
query(const char *text)
{
	List *values = NIL;

	if (SPI_execute(text, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", text);
	for (uint64 i = 0; i < SPI_processed; i++)
		values = lappend(values, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
	return values;
}

static Oid
find_markers(Oid extension)
{
	List *functions =
		query(psprintf("SELECT objid FROM pg_depend WHERE refclassid = 'pg_extension'::regclass "
					   "AND refobjid = %u AND classid = 'pg_proc'::regclass LIMIT 1",
					   extension));

	return zkl_markers_table(functions != NIL ? atooid(linitial(functions)) : InvalidOid);
}

static List *
list_roots(Oid markers, char *server_wide_root)
{
	List *roots = zkl_markers_roots(markers);
	List *typed = query(psprintf(
		"SELECT substr(item, strpos(item, '=') + 1) FROM pg_db_role_setting, unnest(setconfig) item "
		"WHERE item LIKE 'zklock.root=%%' AND setdatabase IN (0, %u)",
		MyDatabaseId));
	char root[ZKL_ROOT_MAX + 1];

	typed = lappend(typed, server_wide_root);
	for (int i = 0; i < list_length(typed); i++)
		if (zkl_root_clean(list_nth(typed, i), root) == NULL)
			roots = list_append_unique(roots, makeString(pstrdup(root)));
	return roots;
}

static void
settle_job(ZklWholeJob *whole, bool is_readable, void *markers)
{
	if (is_readable)
		zkl_markers_settle(*(const Oid *) markers, &whole->record);
}

/* Call it while an error is handled. Only an outage or a lock timeout is worth another settler. */
static void
retry_if_transient(void)
{
	if (geterrcode() == ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION ||
		geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
		zkl_note_doubt();
}

/* A root that cannot be read is passed over: its jobs' callers get that error too. */
static void
settle_root(const char *root, Oid markers)
{
	MemoryContext memory = CurrentMemoryContext;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		zkl_whole_job_visit_all(root, settle_job, &markers);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		retry_if_transient();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
}

static void
settle_database(char *server_wide_root)
{
	Oid extension;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	extension = get_extension_oid("zklock", true);
	if (OidIsValid(extension))
	{
		Oid markers = find_markers(extension);
		List *roots = list_roots(markers, server_wide_root);

		zkl_slot_attach();
		for (int i = 0; i < list_length(roots); i++)
			settle_root(strVal(list_nth(roots, i)), markers);
	}
	SPI_finish();
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/*
 * The database's owner may have changed any setting. That must not hold up this settler, since
 * those of the other databases wait for it.
 */
static void
try_to_settle_database(char *server_wide_root)
{
	SetConfigOption("search_path", "pg_catalog", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "2s", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("zklock.connect_timeout", "20s", PGC_SUSET, PGC_S_OVERRIDE);
	PG_TRY();
	{
		settle_database(server_wide_root);
	}
	PG_CATCH();
	{
		retry_if_transient();
		PG_RE_THROW();
	}
	PG_END_TRY();
}

void
zkl_settler_main(Datum database)
{
	/* Once connected, a setting of the database or of the bootstrap superuser may override it. */
	char *server_wide_root = MemoryContextStrdup(TopMemoryContext, zkl_settings.root);

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
	if (OidIsValid(DatumGetObjectId(database)))
		try_to_settle_database(server_wide_root);
	else
		visit_databases();
}

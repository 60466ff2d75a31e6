/*
 * sources.c
 *	  Finds this database's subscriptions, built-in and pglogical's, in their catalogs.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "backend/replication/sources.h"

/* Cached, since DROP SUBSCRIPTION locks the catalog for as long as it waits for the publisher. */
static List *built_in;
static bool is_built_in_known;
static bool has_pglogical;
static bool is_pglogical_known;

static void
forget(Datum is_known, int cache, uint32 hash)
{
	*(bool *) DatumGetPointer(is_known) = false;
}

static List *
add_source(List *sources, ZklSourceKind kind, Oid id, const char *name, const char *slot)
{
	ZklSource *source = palloc0(sizeof(ZklSource));

	source->kind = kind;
	source->id = id;
	namestrcpy(&source->name, name);
	namestrcpy(&source->slot, slot);
	return lappend(sources, source);
}

/* Both catalogs have an oid, a name and a slot's name; PostgreSQL's is shared by all databases. */
static List *
scan(List *sources, ZklSourceKind kind, Oid table, AttrNumber id_column, AttrNumber name_column,
	 AttrNumber slot_column)
{
	Relation catalog = table_open(table, AccessShareLock);
	TupleDesc columns = RelationGetDescr(catalog);
	TableScanDesc rows = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple row;

	while ((row = heap_getnext(rows, ForwardScanDirection)) != NULL)
	{
		bool is_null[3];
		Datum id = heap_getattr(row, id_column, columns, &is_null[0]);
		Datum name = heap_getattr(row, name_column, columns, &is_null[1]);
		Datum slot = heap_getattr(row, slot_column, columns, &is_null[2]);

		if (is_null[0] || is_null[1] || is_null[2] ||
			(kind == ZKL_SOURCE_SUBSCRIPTION &&
			 ((Form_pg_subscription) GETSTRUCT(row))->subdbid != MyDatabaseId))
			continue;
		sources = add_source(sources, kind, DatumGetObjectId(id), NameStr(*DatumGetName(name)),
							 NameStr(*DatumGetName(slot)));
	}
	table_endscan(rows);
	table_close(catalog, AccessShareLock);
	return sources;
}

static Oid
find_pglogical_catalog(void)
{
	Oid schema = get_namespace_oid("pglogical", true);

	return OidIsValid(schema) && OidIsValid(get_extension_oid("pglogical", true))
			   ? get_relname_relid("subscription", schema)
			   : InvalidOid;
}

static List *
copy_sources(const List *sources)
{
	List *copy = NIL;

	for (int i = 0; i < list_length(sources); i++)
		copy = lappend(copy,
					   memcpy(palloc(sizeof(ZklSource)), list_nth(sources, i), sizeof(ZklSource)));
	return copy;
}

static void
find_built_in(void)
{
	List *found =
		scan(NIL, ZKL_SOURCE_SUBSCRIPTION, SubscriptionRelationId, Anum_pg_subscription_oid,
			 Anum_pg_subscription_subname, Anum_pg_subscription_subslotname);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	found = copy_sources(found);
	MemoryContextSwitchTo(caller);
	list_free_deep(built_in);
	built_in = found;
}

static void
find_pglogical(void)
{
	has_pglogical = OidIsValid(find_pglogical_catalog());
}

/* The flag is set first, so that an invalidation during the search is not lost. */
static void
refresh(bool *is_known, void (*find)(void))
{
	*is_known = true;
	PG_TRY();
	{
		find();
	}
	PG_CATCH();
	{
		*is_known = false;
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/*
 * No invalidation tells of a new pglogical subscription, so it is enough that the extension exists.
 * Creating or dropping that invalidates the cache of functions.
 */
bool
zkl_sources_may_exist(void)
{
	static bool is_registered;

	if (RecoveryInProgress())
		return true;
	if (!is_registered)
	{
		CacheRegisterSyscacheCallback(SUBSCRIPTIONOID, forget, PointerGetDatum(&is_built_in_known));
		CacheRegisterSyscacheCallback(PROCOID, forget, PointerGetDatum(&is_pglogical_known));
		is_registered = true;
	}
	while (!is_built_in_known)
		refresh(&is_built_in_known, find_built_in);
	while (!is_pglogical_known)
		refresh(&is_pglogical_known, find_pglogical);
	return built_in != NIL || has_pglogical;
}

static AttrNumber
require_column(Oid table, const char *name, Oid type)
{
	AttrNumber column = get_attnum(table, name);

	if (get_atttype(table, column) != type)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("zklock cannot read the subscriptions of this version of pglogical"),
				errdetail("pglogical.subscription lacks the column \"%s\".", name),
				errhint("Use pglogical 2, or turn \"zklock.wait_for_replication\" off."));
	return column;
}

List *
zkl_sources_list(void)
{
	Oid pglogical;

	if (RecoveryInProgress())
		return add_source(NIL, ZKL_SOURCE_PRIMARY, InvalidOid, "", "");
	pglogical = zkl_sources_may_exist() && has_pglogical ? find_pglogical_catalog() : InvalidOid;
	if (!OidIsValid(pglogical))
		return copy_sources(built_in);
	return scan(copy_sources(built_in), ZKL_SOURCE_PGLOGICAL, pglogical,
				require_column(pglogical, "sub_id", OIDOID),
				require_column(pglogical, "sub_name", NAMEOID),
				require_column(pglogical, "sub_slot_name", NAMEOID));
}

char *
zkl_source_describe(const ZklSource *source)
{
	return source->kind == ZKL_SOURCE_PRIMARY
			   ? pstrdup("this standby's recovery")
			   : psprintf("subscription \"%s\"", NameStr(source->name));
}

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
#include "utils/syscache.h"

#include "backend/replication/sources.h"

static enum
{
	UNKNOWN,
	NONE,
	SOME
} subscriptions;

static void
forget(Datum argument, int cache, uint32 hash)
{
	subscriptions = UNKNOWN;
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

static List *
list_built_in(void)
{
	return scan(NIL, ZKL_SOURCE_SUBSCRIPTION, SubscriptionRelationId, Anum_pg_subscription_oid,
				Anum_pg_subscription_subname, Anum_pg_subscription_subslotname);
}

static Oid
find_pglogical_catalog(void)
{
	Oid schema = get_namespace_oid("pglogical", true);

	return OidIsValid(schema) && OidIsValid(get_extension_oid("pglogical", true))
			   ? get_relname_relid("subscription", schema)
			   : InvalidOid;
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
	pglogical = find_pglogical_catalog();
	if (!OidIsValid(pglogical))
		return list_built_in();
	return scan(list_built_in(), ZKL_SOURCE_PGLOGICAL, pglogical,
				require_column(pglogical, "sub_id", OIDOID),
				require_column(pglogical, "sub_name", NAMEOID),
				require_column(pglogical, "sub_slot_name", NAMEOID));
}

/* Nothing announces a subscription of pglogical's, but its functions announce the extension. */
bool
zkl_sources_may_exist(void)
{
	static bool is_registered;

	if (RecoveryInProgress())
		return true;
	if (!is_registered)
	{
		CacheRegisterSyscacheCallback(SUBSCRIPTIONOID, forget, 0);
		CacheRegisterSyscacheCallback(PROCOID, forget, 0);
		is_registered = true;
	}
	if (subscriptions == UNKNOWN)
	{
		/* If the search fails, or an invalidation overtakes it, no "none" must stay behind. */
		subscriptions = SOME;
		if (list_built_in() == NIL && !OidIsValid(find_pglogical_catalog()) &&
			subscriptions == SOME)
			subscriptions = NONE;
	}
	return subscriptions != NONE;
}

char *
zkl_source_describe(const ZklSource *source)
{
	return source->kind == ZKL_SOURCE_PRIMARY
			   ? pstrdup("this standby's recovery")
			   : psprintf("subscription \"%s\"", NameStr(source->name));
}

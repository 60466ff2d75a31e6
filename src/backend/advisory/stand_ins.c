/*
 * stand_ins.c
 *	  Finds and implements zk_advisory_void and zk_advisory_bool.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/acl.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "backend/advisory/locks.h"
#include "backend/advisory/names.h"
#include "backend/advisory/stand_ins.h"
#include "backend/process/slot.h"
#include "shared/compat.h"

static Oid cached_oids[2][3]; /* by whether it returns a boolean, then by the number of keys */

static void
forget_cached_oids(Datum argument, int cache, uint32 hash)
{
	memset(cached_oids, 0, sizeof(cached_oids));
}

/* Only membership of the extension counts: anybody may create a function of the same name. */
static Oid
look_up(const char *name, int argument_count)
{
	Oid extension = get_extension_oid("zklock", true);
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; i < namesakes->n_members && OidIsValid(extension); i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (function->pronargs == argument_count &&
			getExtensionOfObject(ProcedureRelationId, function->oid) == extension)
			found = function->oid;
	}
	ReleaseSysCacheList(namesakes);
	if (!OidIsValid(found))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cluster-wide advisory locks need extension zklock 1.1 or later in this "
				   "database"),
			zkl_holds_has_advisory_session_locks()
				? errdetail(
					  "The locks that this connection holds go with DISCARD ALL, or when it ends.")
				: 0,
			errhint("Run \"%s\" here, or set \"zklock.advisory_locks\" to \"local\" for this "
					"database.",
					OidIsValid(extension) ? "ALTER EXTENSION zklock UPDATE"
										  : "CREATE EXTENSION zklock"));
	return found;
}

Oid
zkl_stand_ins_find(const ZklOriginal *original)
{
	static bool is_registered;
	bool returns_boolean = zkl_originals_result_type(original) == BOOLOID;
	Oid *stand_in = &cached_oids[returns_boolean][original->key_count];

	if (!is_registered)
		CacheRegisterSyscacheCallback(PROCOID, forget_cached_oids, 0);
	is_registered = true;
	if (!OidIsValid(*stand_in))
		*stand_in = look_up(returns_boolean ? "zk_advisory_bool" : "zk_advisory_void",
							1 + original->key_count);
	return *stand_in;
}

/* The executor has checked the right to call the stand-in, but not the original. */
static const ZklOriginal *
find_original(FunctionCallInfo fcinfo, Oid result_type)
{
	Oid function = PG_GETARG_OID(0);
	const ZklOriginal *original = fcinfo->flinfo->fn_extra;

	if (original != NULL && original->oid == function)
		return original;
	original = zkl_originals_find(function);
	if (original == NULL || original->key_count != PG_NARGS() - 1 ||
		zkl_originals_result_type(original) != result_type)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %u is no advisory lock function of this signature", function),
				errhint("Call the pg_advisory function itself."));
	if (zkl_execute_aclcheck(function) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
	fcinfo->flinfo->fn_extra = unconstify(ZklOriginal *, original);
	return original;
}

static bool
stand_in(FunctionCallInfo fcinfo, Oid result_type)
{
	const ZklOriginal *original = find_original(fcinfo, result_type);
	LOCKTAG tag = {0};

	/* Without the library preloaded there are no settings, and attaching says so. */
	if (zkl_shared == NULL)
		zkl_slot_attach();
	if (original->key_count == 1)
		tag = zkl_advisory_tag_of_one(PG_GETARG_INT64(1));
	else if (original->key_count == 2)
		tag = zkl_advisory_tag_of_two(PG_GETARG_INT32(1), PG_GETARG_INT32(2));
	return zkl_advisory_call(original, &tag);
}

PG_FUNCTION_INFO_V1(zk_advisory_void);
Datum
zk_advisory_void(PG_FUNCTION_ARGS)
{
	stand_in(fcinfo, VOIDOID);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(zk_advisory_bool);
Datum
zk_advisory_bool(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(stand_in(fcinfo, BOOLOID));
}

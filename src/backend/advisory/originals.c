/*
 * originals.c
 *	  Lists PostgreSQL's advisory lock functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "backend/advisory/originals.h"

/* Each has an exclusive and a shared form, and each of those takes one key or two. */
#define FAMILY(name, action, scope)                                                                \
	{name##_INT8, action, scope, ZKL_EXCLUSIVE, 1},                                                \
		{name##_INT4_INT4, action, scope, ZKL_EXCLUSIVE, 2},                                       \
		{name##_SHARED_INT8, action, scope, ZKL_SHARED, 1},                                        \
	{                                                                                              \
		name##_SHARED_INT4_INT4, action, scope, ZKL_SHARED, 2                                      \
	}

static const ZklOriginal originals[] = {
	FAMILY(F_PG_ADVISORY_XACT_LOCK, ZKL_ADVISORY_WAIT, ZKL_SCOPE_TRANSACTION),
	FAMILY(F_PG_ADVISORY_LOCK, ZKL_ADVISORY_WAIT, ZKL_SCOPE_ADVISORY_SESSION),
	FAMILY(F_PG_ADVISORY_UNLOCK, ZKL_ADVISORY_UNLOCK, ZKL_SCOPE_ADVISORY_SESSION),
	FAMILY(F_PG_TRY_ADVISORY_XACT_LOCK, ZKL_ADVISORY_TRY, ZKL_SCOPE_TRANSACTION),
	FAMILY(F_PG_TRY_ADVISORY_LOCK, ZKL_ADVISORY_TRY, ZKL_SCOPE_ADVISORY_SESSION),
	{F_PG_ADVISORY_UNLOCK_ALL, ZKL_ADVISORY_UNLOCK_ALL, ZKL_SCOPE_ADVISORY_SESSION, ZKL_EXCLUSIVE,
	 0}};

const ZklOriginal *
zkl_originals_find(Oid function)
{
	for (size_t i = 0; i < lengthof(originals); i++)
		if (originals[i].oid == function)
			return &originals[i];
	return NULL;
}

Oid
zkl_originals_result_type(const ZklOriginal *original)
{
	return original->action == ZKL_ADVISORY_TRY || original->action == ZKL_ADVISORY_UNLOCK
			   ? BOOLOID
			   : VOIDOID;
}

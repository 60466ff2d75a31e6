/*
 * originals.h
 *	  PostgreSQL's 21 advisory lock functions, and what each of them does.
 */
#ifndef ZKL_BACKEND_ADVISORY_ORIGINALS_H
#define ZKL_BACKEND_ADVISORY_ORIGINALS_H

#include "utils/fmgroids.h"

#include "backend/lock/holds.h"

typedef enum ZklAdvisoryAction
{
	ZKL_ADVISORY_WAIT,
	ZKL_ADVISORY_TRY,
	ZKL_ADVISORY_UNLOCK,
	ZKL_ADVISORY_UNLOCK_ALL
} ZklAdvisoryAction;

typedef struct ZklOriginal
{
	Oid oid;
	ZklAdvisoryAction action;
	ZklScope scope;
	ZklMode mode;
	int key_count; /* 1 for a bigint, 2 for two integers */
} ZklOriginal;

/* Rules out nearly every other function, for the hooks that see them all. */
static inline bool
zkl_originals_may_include(Oid function)
{
	return function >= F_PG_ADVISORY_LOCK_INT8 &&
		   function <= F_PG_TRY_ADVISORY_XACT_LOCK_SHARED_INT4_INT4;
}

/* Returns NULL for any other function. */
extern const ZklOriginal *zkl_originals_find(Oid function);

extern Oid zkl_originals_result_type(const ZklOriginal *original);

#endif

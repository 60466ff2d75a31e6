/*
 * settler.h
 *	  Starts the short-lived processes that settle this instance's jobs in doubt.
 */
#ifndef ZKL_SHARED_JOBS_SETTLER_H
#define ZKL_SHARED_JOBS_SETTLER_H

#include "postmaster/bgworker.h"

/*
 * Starts the settler of one database, or with InvalidOid the one that starts each database's in
 * turn. The caller's latch is set when it stops. If there is no room for it, another is asked for,
 * and the result is NULL.
 */
extern BackgroundWorkerHandle *zkl_settler_start(Oid database);

#endif

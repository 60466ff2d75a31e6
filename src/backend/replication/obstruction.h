/*
 * obstruction.h
 *	  Finds out whether a backend holds up the replication that it waits for.
 */
#ifndef ZKL_BACKEND_REPLICATION_OBSTRUCTION_H
#define ZKL_BACKEND_REPLICATION_OBSTRUCTION_H

#include "storage/lock.h"

/* What was seen of a recovery conflict at the last look. Starts zeroed. */
typedef struct ZklConflict
{
	uint64 replayed; /* 0 for no conflict */
	int looks;		 /* that found only zklock's waiters left */
	int suspect_count;
	VirtualTransactionId *suspects;
} ZklConflict;

/* Does this apply worker wait for this backend, directly or through others? */
extern bool zkl_obstructs_applier(int pid);

/* Does recovery wait for this backend? It may take several looks, some time apart, to tell. */
extern bool zkl_obstructs_recovery(ZklConflict *conflict);

#endif

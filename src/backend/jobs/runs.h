/*
 * runs.h
 *	  What zk_once has decided in this transaction, and the runs that end with it.
 */
#ifndef ZKL_BACKEND_JOBS_RUNS_H
#define ZKL_BACKEND_JOBS_RUNS_H

#include "backend/jobs/store.h"

#define ERRCODE_ZKLOCK_ATTEMPTS_USED_UP MAKE_SQLSTATE('Z', 'K', '1', '0', '1')
#define ERRCODE_ZKLOCK_TICK_IN_FUTURE MAKE_SQLSTATE('Z', 'K', '1', '0', '2')
#define ERRCODE_ZKLOCK_RUN_DISOWNED MAKE_SQLSTATE('Z', 'K', '1', '0', '3')

/*
 * If zk_once has decided on this job in this transaction, sets *runs to its result and returns the
 * job's schedule. Otherwise returns NULL.
 */
extern const ZklSchedule *zkl_runs_recall(const ZklKey *key, bool *runs);

/*
 * Remembers zk_once's result. If that is true, the record's latest run is this transaction's, and
 * its end will be recorded. Returns how many runs the transaction has begun.
 */
extern int zkl_runs_remember(const ZklRecord *record, bool runs);

#endif

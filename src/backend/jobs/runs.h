/*
 * runs.h
 *	  What zk_once has answered in this transaction, and the runs that end with it.
 */
#ifndef ZKL_BACKEND_JOBS_RUNS_H
#define ZKL_BACKEND_JOBS_RUNS_H

#include "backend/jobs/store.h"

#define ERRCODE_ZKLOCK_ATTEMPTS_USED_UP MAKE_SQLSTATE('Z', 'K', '1', '0', '1')
#define ERRCODE_ZKLOCK_TICK_IN_FUTURE MAKE_SQLSTATE('Z', 'K', '1', '0', '2')
#define ERRCODE_ZKLOCK_RUN_DISOWNED MAKE_SQLSTATE('Z', 'K', '1', '0', '3')

/* The schedule behind this transaction's earlier answer for that job, or NULL. */
extern const ZklSchedule *zkl_runs_recall(const ZklKey *key, bool *runs);

/*
 * If the answer was to run, the record's latest run is this transaction's, and its end will be
 * recorded. Returns how many runs the transaction has begun.
 */
extern int zkl_runs_remember(const ZklRecord *record, bool runs);

#endif

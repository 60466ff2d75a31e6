/*
 * runs.h
 *	  What has been decided about jobs in this transaction, and this backend's runs.
 */
#ifndef ZKL_BACKEND_JOBS_RUNS_H
#define ZKL_BACKEND_JOBS_RUNS_H

#include "backend/jobs/store.h"

#define ERRCODE_ZKLOCK_ATTEMPTS_USED_UP MAKE_SQLSTATE('Z', 'K', '1', '0', '1')
#define ERRCODE_ZKLOCK_TICK_IN_FUTURE MAKE_SQLSTATE('Z', 'K', '1', '0', '2')
#define ERRCODE_ZKLOCK_RUN_DISOWNED MAKE_SQLSTATE('Z', 'K', '1', '0', '3')

/*
 * If this transaction has decided on the job, or is part of a run of it, sets *has_won and returns
 * the job's schedule. Otherwise returns NULL.
 */
extern const ZklSchedule *zkl_runs_recall(const ZklKey *key, bool *has_won);

/*
 * Notes the decision. If this transaction has won the tick, the record's latest run is its own, and
 * that run's end will be recorded.
 */
extern void zkl_runs_remember(const ZklRecord *record, const ZklSchedule *schedule, bool has_won);

/* How many runs this transaction has begun, counting one that has rejoined it. */
extern int zkl_runs_begun(void);
extern bool zkl_runs_are_under_way(void);

/*
 * For zk_run. The first lets the transaction's only run, and its lock, outlast commits and
 * rollbacks. The second ties them to the transaction that is then current. Neither throws.
 */
extern void zkl_runs_outlast_transaction(void);
extern void zkl_runs_rejoin_transaction(void);

#endif

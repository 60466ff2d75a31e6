/*
 * ensemble.h
 *	  Makes sure that all servers in zklock.hosts are one ensemble.
 */
#ifndef ZKL_WORKER_ENSEMBLE_ENSEMBLE_H
#define ZKL_WORKER_ENSEMBLE_ENSEMBLE_H

/* Must run between a handshake and the first call to ZooKeeper. Returns when to run again. */
extern int64 zkl_ensemble_work(int64 now_us);

/* The hosts have changed. */
extern void zkl_ensemble_reset(void);

#endif

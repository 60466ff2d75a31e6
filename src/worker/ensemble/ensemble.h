/*
 * ensemble.h
 *	  Makes sure that all servers in zklock.hosts are one ensemble.
 */
#ifndef ZKL_WORKER_ENSEMBLE_ENSEMBLE_H
#define ZKL_WORKER_ENSEMBLE_ENSEMBLE_H

/*
 * Must be called between a handshake and the first ZooKeeper call on that connection. Returns when
 * to call it again.
 */
extern int64 zkl_ensemble_work(int64 now_us);

/* Starts the comparisons over, after zklock.hosts has changed. */
extern void zkl_ensemble_reset(void);

#endif

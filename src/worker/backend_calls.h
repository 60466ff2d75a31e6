/*
 * backend_calls.h
 *	  Sends the ZooKeeper calls that backends have queued for the worker.
 */
#ifndef ZKL_WORKER_BACKEND_CALLS_H
#define ZKL_WORKER_BACKEND_CALLS_H

/* Fails the calls that the previous worker still had in flight when it exited. */
extern void zkl_backend_calls_init(void);

/* Sends queued calls. The connection must be ready. */
extern void zkl_backend_calls_work(void);

#endif

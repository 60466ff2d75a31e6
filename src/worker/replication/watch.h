/*
 * watch.h
 *	  Keeps the shared copy of the other instances' positions.
 */
#ifndef ZKL_WORKER_REPLICATION_WATCH_H
#define ZKL_WORKER_REPLICATION_WATCH_H

/* Call it in every round, before the core plans. */
extern void zkl_watch_upstreams_work(void);

/* A new worker has none of its predecessor's watches. */
extern void zkl_watch_upstreams_init(void);

#endif

/*
 * holder_lookup.h
 *	  Finds out who holds a lock on another instance, for a waiter's log line or timeout error.
 */
#ifndef ZKL_WORKER_PEERS_HOLDER_LOOKUP_H
#define ZKL_WORKER_PEERS_HOLDER_LOOKUP_H

/* Serves the backends that have asked. Returns whether it started something. */
extern bool zkl_holder_lookup_work(int64 now_us);

#endif

/*
 * rest.h
 *	  The locks that have no ticket, and whose directories are yet to be removed.
 */
#ifndef ZKL_CORE_LOCK_REST_H
#define ZKL_CORE_LOCK_REST_H

#include "core/lock/table.h"

/*
 * Has a directory removed if zklock made it and it is empty. False: no room now, ask later.
 *
 * It also deletes this session's strays. A server lets in a create that we had written off if the
 * session comes back to it, by a reconnect or by a handshake that we gave up on. No event tells.
 */
extern bool zkl_rest_sweep(ZklStep *step, const ZklKey *key, int directory_len);

/* Starts or ends the lock's rest, and frees it when that is over. */
extern void zkl_rest_review(ZklStep *step, ZklLock *lock);

/* Cuts short the rest of the oldest locks, where room is short or a batch leaves anyway. */
extern void zkl_rest_end_oldest(ZklStep *step, bool riding);

#endif

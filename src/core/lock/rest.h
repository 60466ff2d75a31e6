/*
 * rest.h
 *	  Manages the locks that have no ticket, and whose directories are yet to be removed.
 */
#ifndef ZKL_CORE_LOCK_REST_H
#define ZKL_CORE_LOCK_REST_H

#include "core/lock/table.h"

/*
 * Arranges to remove a directory if zklock made it and it is empty. Returns false if the table has
 * no room now; ask again later.
 *
 * This also deletes the session's strays: nodes of ours that belong to no ticket. A server may
 * still apply a create that we had taken for lost if the session returns to that server, by a
 * reconnect or by a handshake that we gave up on. No event reports such a node.
 */
extern bool zkl_rest_sweep(ZklStep *step, const ZklKey *key, int directory_len);

/* Starts or ends the lock's rest, and frees it when that is over. */
extern void zkl_rest_review(ZklStep *step, ZklLock *lock);

/*
 * Ends rests early, oldest first. If the table is hurried, all of them end. Otherwise, if a batch
 * is being sent anyway ("riding"), those end that are over the limit or nearly finished.
 */
extern void zkl_rest_end_oldest(ZklStep *step, bool riding);

#endif

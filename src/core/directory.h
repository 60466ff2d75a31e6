/*
 * directory.h
 *	  A lock's directory once no ticket of ours is in it.
 */
#ifndef ZKL_DIRECTORY_H
#define ZKL_DIRECTORY_H

#include "core/session.h"

/*
 * Has a directory removed if zklock made it and it is empty. False: no room now, ask later.
 *
 * It also deletes this session's strays. A server lets in a create that we had written off if the
 * session comes back to it, by a reconnect or by a handshake that we gave up on. No event tells.
 */
extern bool zkl_directory_sweep(ZklStep *step, const ZklKey *key, int directory_len);

/* The rest is internal to the core. */

/* Starts or ends the lock's rest, and frees it when that is over. */
extern void zkl_directory_review(ZklStep *step, ZklLock *lock);

/* Cuts short the rest of the oldest locks, where room is short or a batch leaves anyway. */
extern void zkl_directory_end_rests(ZklStep *step, bool riding);

extern void zkl_directory_plan_write(ZklStep *step, ZklSession *session, ZklLock *lock);
extern void zkl_directory_plan_reads(ZklStep *step, ZklSession *session, ZklLock *lock);
extern void zkl_directory_inspected(ZklStep *step, ZklLock *lock, const ZklReply *reply);
extern void zkl_directory_removed(ZklStep *step, ZklLock *lock, ZklStatus status);

#endif

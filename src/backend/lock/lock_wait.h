/*
 * lock_wait.h
 *	  Shows what this backend waits for, and words what is found out about the wait.
 */
#ifndef ZKL_BACKEND_LOCK_LOCK_WAIT_H
#define ZKL_BACKEND_LOCK_LOCK_WAIT_H

#include "backend/lock/holds.h"

extern void zkl_lock_wait_begin(const ZklRequest *request, const ZklKey *key, const ZklTerms *terms,
								int64 now_us);

/* Raises the error of a deadlock or of lock_timeout. Returns when it must be called again. */
extern int64 zkl_lock_wait_work(int64 now_us);

/* Does nothing if there is no wait, and never throws. */
extern void zkl_lock_wait_end(void);

/* Ends the wait, and logs the grant if the wait was logged. */
extern void zkl_lock_wait_finish(void);

#endif

/*
 * guard.h
 *	  Ends this backend when it has lost a lock, and says why.
 */
#ifndef ZKL_GUARD_H
#define ZKL_GUARD_H

#define ERRCODE_ZKLOCK_LOST MAKE_SQLSTATE('Z', 'K', '0', '0', '1')
#define ERRCODE_ZKLOCK_OVERSTAYED MAKE_SQLSTATE('Z', 'K', '0', '0', '2')

extern void zkl_guard_install(void);

/* Runs in the signal handler, after PostgreSQL's own. */
extern void zkl_guard_handle_sigterm(void);

/* Does not return unless all of this backend's locks are provably still its own. */
extern void zkl_guard_check(void);

#endif

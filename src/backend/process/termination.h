/*
 * termination.h
 *	  Ends this backend when it has lost a lock, and says why.
 */
#ifndef ZKL_BACKEND_PROCESS_TERMINATION_H
#define ZKL_BACKEND_PROCESS_TERMINATION_H

#define ERRCODE_ZKLOCK_LOST MAKE_SQLSTATE('Z', 'K', '0', '0', '1')
#define ERRCODE_ZKLOCK_HELD_TOO_LONG MAKE_SQLSTATE('Z', 'K', '0', '0', '2')

extern void zkl_termination_install(void);

/* Runs in the signal handler, after PostgreSQL's own. */
extern void zkl_termination_handle_sigterm(void);

/* Does not return unless all of this backend's locks are provably still its own. */
extern void zkl_exit_if_terminated(void);

#endif

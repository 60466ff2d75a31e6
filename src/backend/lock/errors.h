/*
 * errors.h
 *	  Raises the errors for what ZooKeeper or the core refused or failed to do.
 */
#ifndef ZKL_BACKEND_LOCK_ERRORS_H
#define ZKL_BACKEND_LOCK_ERRORS_H

#include "core/lock/request.h"
#include "core/session/session.h"

extern void zkl_error_if_no_workers(void);
extern _Noreturn void zkl_error_slow_link(void);
extern _Noreturn void zkl_error_unreachable(void);
extern _Noreturn void zkl_error_rejected(ZklStatus status, const char *path);

/* The status and the other root are those that zkl_roots_prepare reports. */
extern _Noreturn void zkl_error_unfit_root(ZklStatus status, const char *root, const char *other);
extern _Noreturn void zkl_error_no_room(ZklAdmission admission);
extern _Noreturn void zkl_error_outcome(ZklOutcome outcome, const ZklKey *key, int permits);

/* For after a commit or an abort: it never throws. All but the first argument may be NULL. */
extern void zkl_warn_unconfirmed(const char *message, const ZklKey *key, const char *detail,
								 const char *hint);

#endif

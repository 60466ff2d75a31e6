/*
 * directory.h
 *	  Removes a lock's directory once no ticket of ours is in it. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_DIRECTORY_H
#define ZKL_CORE_SESSION_DIRECTORY_H

#include "core/session/session.h"

extern void zkl_directory_plan_write(ZklStep *step, ZklSession *session, ZklLock *lock);
extern void zkl_directory_plan_reads(ZklStep *step, ZklSession *session, ZklLock *lock);
extern void zkl_directory_inspected(ZklStep *step, ZklLock *lock, const ZklReply *reply);
extern void zkl_directory_removed(ZklStep *step, ZklLock *lock, ZklStatus status);

#endif

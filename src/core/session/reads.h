/*
 * reads.h
 *	  Plans a lock's reads, and with them its watches. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_READS_H
#define ZKL_CORE_SESSION_READS_H

#include "core/session/session.h"

extern bool zkl_reads_want_child_watch(const ZklLock *lock);
extern void zkl_reads_plan(ZklStep *step, ZklSession *session, ZklLock *lock);

#endif

/*
 * activity.h
 *	  Shows who this backend is, and counts what it does.
 */
#ifndef ZKL_BACKEND_PROCESS_ACTIVITY_H
#define ZKL_BACKEND_PROCESS_ACTIVITY_H

#include "shared/state.h"

/* Fills in a slot that this backend is about to take. */
extern void zkl_activity_introduce(ZklSlot *slot);
extern void zkl_activity_refresh(void);
extern void zkl_activity_count(ZklCounter counter, uint64 amount);

#endif

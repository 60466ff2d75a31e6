/*
 * hold_time.h
 *	  The holds that were taken under zklock.max_hold_time.
 */
#ifndef ZKL_BACKEND_LOCK_HOLD_TIME_H
#define ZKL_BACKEND_LOCK_HOLD_TIME_H

#include "backend/lock/holds.h"

/* Gives the hold its deadline. Such a hold must be stopped before it is freed. Neither throws. */
extern void zkl_hold_time_start(ZklHold *hold);
extern void zkl_hold_time_stop(ZklHold *hold);

/* The hold with the earliest deadline, or NULL. */
extern const ZklHold *zkl_hold_time_earliest(void);

#endif

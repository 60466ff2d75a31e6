/*
 * holders.h
 *	  Terminates backends that may not go on holding their locks. Waits for no lock.
 */
#ifndef ZKL_WORKER_WATCHDOG_HOLDERS_H
#define ZKL_WORKER_WATCHDOG_HOLDERS_H

#include "shared/state.h"

/* Terminates the slot's backend. The slot must be in use, and the caller holds its pid lock. */
extern void zkl_holders_end(ZklSlot *slot, ZklTerminationReason reason);

/* Ends the holders that have lost a lock or held one too long. Returns when to look again. */
extern int64 zkl_holders_end_overdue(int64 now_us);

/* Ends all holders. Returns how many have yet to release their locks. */
extern int zkl_holders_end_all(ZklTerminationReason reason);

/* Has each holder look whether its client is still there: see backend/process/frontend.c. */
extern void zkl_holders_check_clients(void);

#endif

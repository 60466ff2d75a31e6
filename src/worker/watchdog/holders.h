/*
 * holders.h
 *	  Terminates backends that may not go on holding their locks. Waits for no lock.
 */
#ifndef ZKL_WORKER_WATCHDOG_HOLDERS_H
#define ZKL_WORKER_WATCHDOG_HOLDERS_H

#include "shared/state.h"

/* The caller has the guard of this slot, which is in use. */
extern void zkl_holders_end(ZklSlot *slot, ZklTerminationReason reason);

/* Ends those that have lost a lock or held one too long. Returns when to look again. */
extern int64 zkl_holders_end_overdue(int64 now_us);

/* Ends them all. Returns how many have yet to let go. */
extern int zkl_holders_end_all(ZklTerminationReason reason);

/* Has each holder look whether its client is still there: see backend/process/frontend.c. */
extern void zkl_holders_check_clients(void);

#endif

/*
 * wait_reports.h
 *	  Tells waiting backends what the worker has found out about their waits.
 */
#ifndef ZKL_WORKER_DEADLOCK_WAIT_REPORTS_H
#define ZKL_WORKER_DEADLOCK_WAIT_REPORTS_H

#include "core/deadlock/wait_graph.h"
#include "shared/slot.h"

extern void zkl_wait_reports_name_holders(ZklSlot *slot, uint64 request, const ZklHolders *holders);

/* Makes the victim of the graph's cycle fail, if it is still in the same wait. */
extern void zkl_wait_reports_deadlock(const ZklWaitGraph *graph);

#endif

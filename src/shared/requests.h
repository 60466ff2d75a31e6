/*
 * requests.h
 *	  Looks at the holders and waiters of this instance.
 */
#ifndef ZKL_SHARED_REQUESTS_H
#define ZKL_SHARED_REQUESTS_H

#include "shared/slot.h"

#define ZKL_SLICE_REQUESTS 32

/* Visits one slice under the table's lock, leaving out tries. Returns whether there is more. */
extern bool zkl_requests_visit_slice(int first,
									 void (*visit)(void *argument, const ZklRequest *request),
									 void *argument);

/* Does a watch show that no conflicting ticket is queued behind this one? */
extern bool zkl_requests_ticket_is_last(const ZklTicket *ticket);

/* May somebody be waiting behind this ticket's holders? If not, their holds are in no cycle. */
extern bool zkl_requests_may_be_awaited(const ZklTicket *ticket);

/*
 * May somebody be queued behind a lock that this waiting backend holds? NULL stands for any waiting
 * backend.
 */
extern bool zkl_requests_has_contended_hold(const ZklSlot *waiter);

#endif

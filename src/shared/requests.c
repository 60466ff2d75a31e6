/*
 * requests.c
 *	  Walks the requests a slice at a time, so that no grant waits long for the table's lock.
 *
 * A request keeps its place in the pool, so one that lasts through the walk is seen exactly once.
 */
#include "postgres.h"

#include "core/lock/joining.h"
#include "shared/requests.h"
#include "shared/state.h"

typedef struct HoldSearch
{
	const ZklSlot *waiter;
	bool is_found;
} HoldSearch;

bool
zkl_requests_ticket_is_last(const ZklTicket *ticket)
{
	return zkl_ticket_is_open(ticket) && ticket->link.next == &ticket->lock->tickets;
}

bool
zkl_requests_may_be_awaited(const ZklTicket *ticket)
{
	return !zkl_requests_ticket_is_last(ticket) || !zkl_list_is_empty(&ticket->waiters);
}

bool
zkl_requests_visit_slice(int first, void (*visit)(void *argument, const ZklRequest *request),
						 void *argument)
{
	const ZklPool *pool = &zkl_shared->table->request_pool;
	const ZklRequest *requests = (const ZklRequest *) pool->items;
	int end;

	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	end = pool->used > 0 ? pool->touched : 0;
	for (int i = first; i < Min(first + ZKL_SLICE_REQUESTS, end); i++)
		if (requests[i].ticket != NULL && !requests[i].is_try)
			visit(argument, &requests[i]);
	LWLockRelease(zkl_shared->table_lock);
	return first + ZKL_SLICE_REQUESTS < end;
}

static void
check_hold(void *argument, const ZklRequest *request)
{
	HoldSearch *search = argument;
	const ZklSlot *slot = ZKL_CONTAINER(ZklSlot, owner, request->owner);
	const ZklTicket *ticket = request->ticket;

	if (request->outcome == ZKL_GRANTED &&
		(search->waiter != NULL ? slot == search->waiter : slot->activity.waits_for != 0))
		search->is_found |= zkl_requests_may_be_awaited(ticket);
}

bool
zkl_requests_has_contended_hold(const ZklSlot *waiter)
{
	HoldSearch search = {.waiter = waiter};

	for (int first = 0; zkl_requests_visit_slice(first, check_hold, &search) && !search.is_found;)
		first += ZKL_SLICE_REQUESTS;
	return search.is_found;
}

/*
 * joining.c
 *	  Finds the ticket that a request may join without overtaking anybody.
 */
#include "core/lock/joining.h"

bool
zkl_ticket_suits(const ZklTicket *ticket, ZklMode mode, int permits)
{
	return !ticket->dead && !ticket->is_upgrade && !ticket->place.downgraded &&
		   !ticket->place.passed_over && ticket->mode == mode && ticket->permits == permits &&
		   (mode != ZKL_PERMIT || ticket->request_count == 0);
}

/*
 * Tries and waiters do not share a ticket. A waiter turns its ticket firm, and if the waiter then
 * left, other instances would take an undecided try for a witness.
 */
bool
zkl_ticket_mixes_with(const ZklTicket *ticket, bool is_try)
{
	return is_try ? ticket->request_count == ticket->tries && !ticket->place.firm
				  : ticket->tries == 0;
}

bool
zkl_ticket_is_open(const ZklTicket *ticket)
{
	return !ticket->place.sealed && ticket->place.placed && ticket->lock->watched;
}

bool
zkl_ticket_may_be_overtaken(const ZklStep *step, const ZklTicket *ticket)
{
	const ZklPlace *place = &ticket->place;

	return place->first_grant_us != 0 && step->now_us < place->first_grant_us + ZKL_TURN_US &&
		   !place->firm && !place->unlisted && step->table->connected;
}

static bool
grants_now(const ZklStep *step, const ZklTicket *ticket)
{
	return ticket->place.first_grant_us != 0 &&
		   zkl_lease_grant_epoch(&step->table->lease, step->now_us) != ZKL_NO_EPOCH;
}

/* Would a try that joined this ticket be granted or refused before the step is over? */
static bool
decides_at_once(const ZklStep *step, const ZklTicket *ticket)
{
	return ticket->mode == ZKL_SHARED ? grants_now(step, ticket)
									  : ticket->request_count > ticket->tries;
}

static bool
suits(const ZklStep *step, const ZklTicket *ticket, const ZklAsk *ask)
{
	return zkl_ticket_suits(ticket, ask->mode, ask->permits) &&
		   (zkl_ticket_mixes_with(ticket, ask->is_try) ||
			(ask->is_try && decides_at_once(step, ticket)));
}

/*
 * A semaphore with permits to spare may have several open tickets. Any idle one will do, unless a
 * local request is waiting.
 */
static ZklTicket *
find_idle_permit(const ZklStep *step, const ZklLock *lock, const ZklAsk *ask)
{
	ZklTicket *found = NULL;

	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (!zkl_list_is_empty(&ticket->waiters))
			return NULL;
		if (found == NULL && suits(step, ticket, ask) && zkl_ticket_is_open(ticket))
			found = ticket;
	}
	return found;
}

/*
 * A kept exclusive ticket that has been granted serves shared requests too. A shared try that joins
 * it is decided at once.
 */
static bool
covers_shared(const ZklStep *step, const ZklTicket *ticket)
{
	return ticket->place.kept && zkl_ticket_suits(ticket, ZKL_EXCLUSIVE, 1) &&
		   zkl_ticket_is_open(ticket) && !ticket->place.firm && ticket->tries == 0 &&
		   zkl_ticket_before(ticket) == NULL && grants_now(step, ticket);
}

ZklTicket *
zkl_joining_find_ticket(const ZklStep *step, const ZklLock *lock, const ZklAsk *ask)
{
	ZklTicket *last = (ZklTicket *) lock->tickets.prev;

	if (ask->upgrades != NULL || zkl_list_is_empty(&lock->tickets))
		return NULL;
	if (ask->overtakes)
	{
		ZKL_EACH(ZklTicket, ticket, &lock->tickets)
		{
			if (suits(step, ticket, ask) && zkl_ticket_may_be_overtaken(step, ticket))
				return ticket;
		}
	}
	if (suits(step, last, ask) && (last->place.state == ZKL_TICKET_NEW || zkl_ticket_is_open(last)))
		return last;
	if (ask->mode == ZKL_SHARED && covers_shared(step, last))
		return last;
	return ask->mode == ZKL_PERMIT ? find_idle_permit(step, lock, ask) : NULL;
}

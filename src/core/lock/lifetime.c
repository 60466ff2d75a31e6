/*
 * lifetime.c
 *	  Works out when a ticket has to go, and when it turns firm.
 */
#include "core/lock/lifetime.h"
#include "core/lock/joining.h"

#define FIRM_AFTER_US (100 * ZKL_MS)
#define FIRM_GRID_US (16 * ZKL_MS)

/* With zklock.fair off: how long a ticket may idle within its turn. */
#define TURN_IDLE_US ZKL_MS

/* Kept tickets expire on a grid of this fraction of their linger, and so share their deletes. */
#define KEEP_GRID_DIVISOR 64

/*
 * If the child watch has fired and no listing is under way, we did not cause the event. Another
 * session has queued, and only a listing could show that it is no rival.
 */
static bool
may_have_rival(const ZklTicket *ticket)
{
	const ZklLock *lock = ticket->lock;

	if (lock->watched || lock->listings > 0)
		return false;
	return !ticket->place.kept || (ticket->mode == ZKL_EXCLUSIVE && !lock->needs_listing);
}

static int64_t
linger_end_us(const ZklTicket *ticket)
{
	int64_t until_us =
		ticket->idle_since_us + ticket->linger_us * (ZKL_OBEYS(ZKL_RULE_LINGER) ? 1 : 2);
	bool is_brief = !ticket->place.kept && ZKL_OBEYS(ZKL_RULE_BRIEF_LINGER);

	if (is_brief || ticket->linger_us <= ZKL_BRIEF_LINGER_US)
		return zkl_earlier(until_us, ticket->idle_since_us + ZKL_BRIEF_LINGER_US);
	return until_us - until_us % (ticket->linger_us / KEEP_GRID_DIVISOR);
}

int64_t
zkl_ticket_lingers_until(const ZklStep *step, const ZklTicket *ticket)
{
	const ZklPlace *place = &ticket->place;
	int64_t until_us = linger_end_us(ticket);

	if (place->first_grant_us == 0 || place->firm || (place->made_directory && !place->kept) ||
		!zkl_ticket_suits(ticket, ticket->mode, ticket->permits))
		return 0;
	if ((!place->sealed && !may_have_rival(ticket)) || (place->kept && !ZKL_OBEYS(ZKL_RULE_YIELD)))
		return until_us;
	if (ticket->overtakes && zkl_ticket_may_be_overtaken(step, ticket))
		return zkl_earlier(zkl_earlier(until_us, ticket->idle_since_us + TURN_IDLE_US),
						   place->first_grant_us + ZKL_TURN_US);
	return 0;
}

int64_t
zkl_ticket_turns_firm_at(const ZklTicket *ticket)
{
	if (ticket->place.firm || ticket->place.state != ZKL_TICKET_QUEUED ||
		ticket->request_count == ticket->tries)
		return ZKL_NEVER;
	if (ticket->place.probed)
		return 0;
	if (ticket->place.kept && !ticket->place.sealed)
		return ZKL_NEVER;
	return zkl_round_up(ticket->busy_since_us + FIRM_AFTER_US, FIRM_GRID_US);
}

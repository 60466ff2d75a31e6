/*
 * wandering.c
 *	  Tracks how busy the instance is, and whether keeping tickets on unproven returns has paid.
 */
#include "core/lock/wandering.h"
#include "core/lock/table.h"

/* An instance is busy once it has made over 500 tickets a second for a moment. */
#define BUSY_PER_TICKET_US (2 * ZKL_MS)
#define BUSY_FROM_US (200 * ZKL_MS)

#define MOST_PAYOFF 32
#define RETURNS_PER_CREDIT 64

bool
zkl_wandering_is_common(const ZklStep *step)
{
	const ZklWandering *wandering = &step->table->wandering;

	return wandering->payoff < 0 && wandering->busy_until_us > step->now_us + BUSY_FROM_US;
}

bool
zkl_wandering_credits_return(ZklStep *step)
{
	return !zkl_wandering_is_common(step) ||
		   step->table->wandering.unproven_returns++ % RETURNS_PER_CREDIT == 0;
}

void
zkl_wandering_note_ticket(ZklStep *step)
{
	int64_t *busy_until_us = &step->table->wandering.busy_until_us;

	*busy_until_us = zkl_earlier(zkl_later(*busy_until_us, step->now_us) + BUSY_PER_TICKET_US,
								 step->now_us + ZKL_SECOND);
}

void
zkl_wandering_add_payoff(ZklStep *step, const ZklTicket *ticket, int amount)
{
	int *payoff = &step->table->wandering.payoff;

	/* Only a ticket in a new directory was kept on returns that prove nothing. */
	if (ticket->place.kept && ticket->place.made_directory)
		*payoff = (int) zkl_min(zkl_max(*payoff + amount, -MOST_PAYOFF), MOST_PAYOFF);
}

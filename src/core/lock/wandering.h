/*
 * wandering.h
 *	  Tells whether this is a busy instance whose names mostly go back and forth between instances.
 *
 * A name that comes back in a new directory may have been elsewhere in between, so its return
 * proves nothing. While names wander, such a return seldom earns credit, and a new directory goes
 * with its ticket, so that the next instance need not look first. No grant depends on this.
 */
#ifndef ZKL_CORE_LOCK_WANDERING_H
#define ZKL_CORE_LOCK_WANDERING_H

#include "core/lock/step.h"

typedef struct ZklWandering
{
	uint32_t unproven_returns;
	int payoff;			   /* negative if kept tickets have lately been taken over unused */
	int64_t busy_until_us; /* each new ticket pushes it on */
} ZklWandering;

extern bool zkl_wandering_is_common(const ZklStep *step);

/* Counts a return that proves nothing, and says whether it earns credit. */
extern bool zkl_wandering_credits_return(ZklStep *step);

extern void zkl_wandering_note_ticket(ZklStep *step);

/* Records what keeping the ticket has gained or cost. */
extern void zkl_wandering_add_payoff(ZklStep *step, const ZklTicket *ticket, int amount);

#endif

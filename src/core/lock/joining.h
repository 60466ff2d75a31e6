/*
 * joining.h
 *	  Decides whether a request may join a ticket that is there, and so needs none of its own.
 */
#ifndef ZKL_CORE_LOCK_JOINING_H
#define ZKL_CORE_LOCK_JOINING_H

#include "core/lock/table.h"

/* With zklock.fair off: how long a ticket's turn lasts. */
#define ZKL_TURN_US (8 * ZKL_MS)

/* May such a request join the ticket, provided that no rival stands behind it? */
extern bool zkl_ticket_suits(const ZklTicket *ticket, ZklMode mode, int permits);
extern bool zkl_ticket_mixes_with(const ZklTicket *ticket, bool is_try);
extern bool zkl_ticket_is_open(const ZklTicket *ticket);
extern bool zkl_ticket_may_be_overtaken(const ZklStep *step, const ZklTicket *ticket);

/* NULL if the request needs a new ticket. */
extern ZklTicket *zkl_joining_find_ticket(const ZklStep *step, const ZklLock *lock,
										  const ZklAsk *ask);

#endif

/*
 * lifetime.h
 *	  How long a ticket stays idle, and how long it stays soft.
 */
#ifndef ZKL_CORE_LOCK_LIFETIME_H
#define ZKL_CORE_LOCK_LIFETIME_H

#include "core/lock/table.h"

/* Returns until when a ticket with no requests may stay. */
extern int64_t zkl_ticket_lingers_until(const ZklStep *step, const ZklTicket *ticket);
extern int64_t zkl_ticket_turns_firm_at(const ZklTicket *ticket);

#endif

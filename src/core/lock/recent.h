/*
 * recent.h
 *	  Remembers the names that were used lately, to tell which have earned a kept ticket.
 *
 * A kept ticket saves all round trips, but blocks its name if this machine vanishes. So a name has
 * a credit, which rises when it comes back with no rival in between and falls when it has had one.
 * This only steers how long idle tickets stay: no grant depends on it, and it may forget or confuse
 * names.
 */
#ifndef ZKL_CORE_LOCK_RECENT_H
#define ZKL_CORE_LOCK_RECENT_H

#include "core/lock/step.h"

/* The longest that a ticket idles unless it is kept. */
#define ZKL_BRIEF_LINGER_US (5 * ZKL_MS)

/* A reuse earns 1. A rival costs more: to take a kept lock over needs several round trips. */
#define ZKL_RIVAL_CHARGE 3

typedef struct ZklRecentName
{
	uint32_t hash;
	uint32_t used_ms;  /* on a clock that wraps */
	uint32_t sequence; /* of its last ticket */
	int8_t credit;
	int8_t next_debt;
	uint8_t rivals;	  /* counts them, and wraps */
	bool had_rival;	  /* a conflicting node queued behind that ticket */
	bool has_foreign; /* a foreign client uses it, whose tries would fail against an idle ticket */
} ZklRecentName;

typedef struct ZklRecent
{
	ZklRecentName *names;
	uint32_t mask;
	uint32_t replacements;
} ZklRecent;

/* The ticket has got its node. Decides whether it is to be kept. */
extern void zkl_recent_note_create(ZklStep *step, ZklTicket *ticket);

/* A request has joined a ticket that has served, and that nobody has queued behind. */
extern void zkl_recent_note_reuse(ZklStep *step, ZklTicket *ticket);

extern void zkl_recent_note_end(ZklStep *step, const ZklTicket *ticket);
extern void zkl_recent_note_foreign(ZklStep *step, ZklLock *lock);

/* None of the tickets that the lock has now will be kept. */
extern void zkl_recent_stop_keeping(ZklLock *lock);

#endif

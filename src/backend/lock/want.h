/*
 * want.h
 *	  One of the locks that a call asks for.
 */
#ifndef ZKL_BACKEND_LOCK_WANT_H
#define ZKL_BACKEND_LOCK_WANT_H

#include "backend/lock/holds.h"

typedef struct ZklWant
{
	const ZklKey *key;
	ZklHold *hold;		 /* from its reservation on */
	ZklRequest *request; /* until it is taken or dropped */
	bool is_taken;
	bool had_place; /* an earlier request for it had one in the queue */
} ZklWant;

typedef struct ZklAcquisition
{
	const ZklTerms *terms;
	ZklWant *wants;
	int count;
	int64 began_us;		  /* 0 unless the wait is timed */
	int64 deadline_us;	  /* 0 for a try, ZKL_NEVER for a wait without limit */
	int64 outer_limit_us; /* see zkl_outage_limit */
} ZklAcquisition;

static inline bool
zkl_acquisition_is_try(const ZklAcquisition *acquisition)
{
	return acquisition->deadline_us <= acquisition->began_us;
}

/* Waits or tries, as the deadline says. False if it was refused. */
extern bool zkl_want_take(const ZklAcquisition *acquisition, ZklWant *want);

/*
 * A try in two halves, so that several share round trips. is_next says that all the locks before
 * this one are taken; if not, its grant is deferred until the second half. Both return whether the
 * lock is taken.
 */
extern bool zkl_want_queue(const ZklAcquisition *acquisition, ZklWant *want, bool is_next);
extern bool zkl_want_take_queued(const ZklAcquisition *acquisition, ZklWant *want);

/* Undoes whatever was done for it. Never throws. */
extern void zkl_want_drop(const ZklAcquisition *acquisition, ZklWant *want);

#endif

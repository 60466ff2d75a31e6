/*
 * acquire.h
 *	  Takes locks for this backend.
 */
#ifndef ZKL_BACKEND_LOCK_ACQUIRE_H
#define ZKL_BACKEND_LOCK_ACQUIRE_H

#include "backend/lock/holds.h"

/* One call's attempts to pass the gate. */
typedef struct ZklGateAttempt
{
	const ZklKey *key; /* the first of its locks */
	const ZklTerms *terms;
	int64 began_us;
	int64 timeout_us;
	int failures;
} ZklGateAttempt;

/* A further condition on a ticket's first use in each database: that its data is up to date. */
typedef struct ZklGate
{
	/* Called before asking for any lock, so it has to be quick. */
	bool (*applies)(void);

	/*
	 * With the locks granted, waits for a limited time, and returns whether the gate has opened. If
	 * not, the locks are given up, so that others may have them, and it is called again to wait
	 * without them. Then the locks are asked for anew.
	 */
	bool (*await)(const ZklGateAttempt *attempt, bool is_granted);
} ZklGate;

extern void zkl_acquire_set_gate(const ZklGate *gate);

/*
 * Takes all of the locks, in the order given, or none. The timeout may be 0, or ZKL_NEVER. False
 * means that another backend held or awaited one of the locks when the time ran out.
 */
extern bool zkl_acquire(ZklKey *const *keys, int count, const ZklTerms *given, int64 timeout_us);

/* The fencing token of a hold. */
extern int64 zkl_acquire_token(const ZklHold *hold);

#endif

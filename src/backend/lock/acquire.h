/*
 * acquire.h
 *	  Takes locks for this backend.
 */
#ifndef ZKL_BACKEND_LOCK_ACQUIRE_H
#define ZKL_BACKEND_LOCK_ACQUIRE_H

#include "backend/lock/holds.h"

/*
 * Takes all of the locks, in the order given, or none. The timeout may be 0, or ZKL_NEVER. False
 * means that another backend held or awaited one of the locks when the time ran out.
 */
extern bool zkl_acquire(ZklKey *const *keys, int count, const ZklTerms *terms, int64 timeout_us);

/* The fencing token of a hold. */
extern int64 zkl_acquire_token(const ZklHold *hold);

#endif

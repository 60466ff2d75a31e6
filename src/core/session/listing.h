/*
 * listing.h
 *	  What a listing of a lock's directory means for its tickets. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_LISTING_H
#define ZKL_CORE_SESSION_LISTING_H

#include "core/session/session.h"

/* Returns whether any node is another session's. */
extern bool zkl_listing_apply(ZklStep *step, ZklSession *session, ZklLock *lock,
							  const ZklNode *queue, int queue_len, uint64_t as_of);

#endif

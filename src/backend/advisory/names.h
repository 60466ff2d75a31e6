/*
 * names.h
 *	  The zklock names of advisory keys.
 */
#ifndef ZKL_BACKEND_ADVISORY_NAMES_H
#define ZKL_BACKEND_ADVISORY_NAMES_H

#include "storage/lock.h"

#include "backend/lock/holds.h"

/* PostgreSQL's tags for a key of one bigint, and of two integers. */
extern LOCKTAG zkl_advisory_tag_of_one(int64 key);
extern LOCKTAG zkl_advisory_tag_of_two(int32 first, int32 second);

/* Makes the key under the current root and namespace, and remembers those for the search below. */
extern void zkl_advisory_key(ZklKey *key, const LOCKTAG *tag);

/*
 * Finds a session hold on the tag in that mode, under whichever root and namespace it was taken.
 * Those that were used last are searched first.
 */
extern ZklHold *zkl_advisory_find_session_hold(const LOCKTAG *tag, ZklMode mode);

#endif

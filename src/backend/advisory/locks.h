/*
 * locks.h
 *	  Does the work of an advisory lock function, on both of its locks.
 */
#ifndef ZKL_BACKEND_ADVISORY_LOCKS_H
#define ZKL_BACKEND_ADVISORY_LOCKS_H

#include "storage/lock.h"

#include "backend/advisory/originals.h"

/* Returns the original's result, where it has one. pg_advisory_unlock_all ignores the tag. */
extern bool zkl_advisory_call(const ZklOriginal *original, const LOCKTAG *tag);

#endif

/*
 * min_max.h
 *	  The lesser and the greater of two numbers. PostgreSQL's macros are out of the core's reach.
 */
#ifndef ZKL_CORE_MIN_MAX_H
#define ZKL_CORE_MIN_MAX_H

#include <stdint.h>

static inline int64_t
zkl_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t
zkl_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

#endif

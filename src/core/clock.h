/*
 * clock.h
 *	  Time as the core sees it: microseconds on the caller's monotonic clock.
 */
#ifndef ZKL_CORE_CLOCK_H
#define ZKL_CORE_CLOCK_H

#include "core/min_max.h"

#define ZKL_MS ((int64_t) 1000)
#define ZKL_SECOND (1000 * ZKL_MS)
#define ZKL_NEVER INT64_MAX

#define zkl_earlier zkl_min
#define zkl_later zkl_max

/* Timers that fall on a common grid fire together, and so share one write. */
static inline int64_t
zkl_round_up(int64_t time_us, int64_t grid_us)
{
	return (time_us + grid_us - 1) / grid_us * grid_us;
}

#endif

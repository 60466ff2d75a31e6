/*
 * schedule.h
 *	  The ticks of a job. Times here are microseconds since 1970, in UTC.
 */
#ifndef ZKL_CORE_JOBS_SCHEDULE_H
#define ZKL_CORE_JOBS_SCHEDULE_H

#include <stdbool.h>

#include "core/clock.h"

#define ZKL_DAY (86400 * ZKL_SECOND)

/*
 * Times lie in the years 1 to 9999 and a period is at most a century, so no arithmetic on ticks
 * overflows.
 */
#define ZKL_TIME_MIN (-719162 * ZKL_DAY)
#define ZKL_TIME_MAX (2932897 * ZKL_DAY - 1)
#define ZKL_MONTHS_MAX 1200
#define ZKL_PERIOD_MAX (36525 * ZKL_DAY)

/* Exactly one of months and period_us is not 0. */
typedef struct ZklSchedule
{
	int64_t months;
	int64_t period_us;
	int64_t origin_us;
} ZklSchedule;

extern bool zkl_schedule_is_valid(const ZklSchedule *schedule);

/* The last tick that is not after this time, and the first that is. */
extern int64_t zkl_schedule_tick(const ZklSchedule *schedule, int64_t time_us);
extern int64_t zkl_schedule_next(const ZklSchedule *schedule, int64_t time_us);

/* Two origins that are whole ticks apart give the same schedule. */
extern bool zkl_schedule_equal(const ZklSchedule *a, const ZklSchedule *b);

#endif

/*
 * schedule.c
 *	  Bins a time into a job's ticks, by a fixed period or by calendar months.
 */
#include "core/jobs/schedule.h"

#define DAYS_IN_400_YEARS 146097
#define MONTHS_IN_400_YEARS 4800
#define LEAP_DAYS_BEFORE_1970 477

static int64_t
floor_div(int64_t a, int64_t b)
{
	return a / b - (a % b < 0);
}

/* Months count from January 1970. */
static int64_t
month_start(int64_t month)
{
	static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
	int64_t years = floor_div(month, 12);
	int64_t in_year = month - years * 12;
	int64_t last_february = 1970 + years - (in_year < 2);
	int64_t leap_days = floor_div(last_february, 4) - floor_div(last_february, 100) +
						floor_div(last_february, 400) - LEAP_DAYS_BEFORE_1970;

	return (years * 365 + leap_days + days_before[in_year]) * ZKL_DAY;
}

static int64_t
month_of(int64_t time_us)
{
	int64_t month =
		floor_div(floor_div(time_us, ZKL_DAY) * MONTHS_IN_400_YEARS, DAYS_IN_400_YEARS) + 1;

	while (month_start(month) > time_us)
		month--;
	return month;
}

/* As in SQL, a day that a month lacks becomes its last. */
static int64_t
nth_tick(const ZklSchedule *schedule, int64_t n)
{
	int64_t month;
	int64_t offset_us;

	if (schedule->months == 0)
		return schedule->origin_us + n * schedule->period_us;
	month = month_of(schedule->origin_us);
	offset_us = schedule->origin_us - month_start(month);
	month += n * schedule->months;
	return zkl_earlier(month_start(month) + offset_us,
					   month_start(month + 1) - ZKL_DAY + offset_us % ZKL_DAY);
}

static int64_t
tick_number(const ZklSchedule *schedule, int64_t time_us)
{
	int64_t n;

	if (schedule->months == 0)
		return floor_div(time_us - schedule->origin_us, schedule->period_us);
	n = floor_div(month_of(time_us) - month_of(schedule->origin_us), schedule->months);
	return n - (nth_tick(schedule, n) > time_us);
}

bool
zkl_schedule_is_valid(const ZklSchedule *schedule)
{
	return (schedule->months == 0) != (schedule->period_us == 0) && schedule->months >= 0 &&
		   schedule->months <= ZKL_MONTHS_MAX && schedule->period_us >= 0 &&
		   schedule->period_us <= ZKL_PERIOD_MAX && schedule->origin_us >= ZKL_TIME_MIN &&
		   schedule->origin_us <= ZKL_TIME_MAX;
}

int64_t
zkl_schedule_tick(const ZklSchedule *schedule, int64_t time_us)
{
	return nth_tick(schedule, tick_number(schedule, time_us));
}

int64_t
zkl_schedule_next(const ZklSchedule *schedule, int64_t time_us)
{
	return nth_tick(schedule, tick_number(schedule, time_us) + 1);
}

bool
zkl_schedule_equal(const ZklSchedule *a, const ZklSchedule *b)
{
	return a->months == b->months && a->period_us == b->period_us &&
		   zkl_schedule_tick(a, b->origin_us) == b->origin_us &&
		   zkl_schedule_tick(b, a->origin_us) == a->origin_us;
}

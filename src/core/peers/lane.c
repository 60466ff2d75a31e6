/*
 * lane.c
 *	  Gives each topic its lane, and keeps the budgets.
 *
 * A budget is kept as a time. Spending moves paid_until_us forward by as long as those bytes take
 * at the lane's rate.
 */
#include "core/peers/lane.h"

#ifdef ZKL_SIMULATION
ZklTrafficRule zkl_broken_traffic_rule;
#endif

const ZklLaneLimits zkl_lane_limits[ZKL_LANES] = {
	[ZKL_LANE_URGENT] = {400000, 32, 6000000},
	[ZKL_LANE_BRIEF] = {400000, 24, 2000000},
	[ZKL_LANE_BULK] = {1000000, 16, 20000000},
};

ZklLane
zkl_lane_of(ZklTopic topic)
{
	if (topic == ZKL_ASK_ALL)
		return ZKL_LANE_BULK;
	if (topic == ZKL_ASK_WAITS || topic == ZKL_ASK_TO_DETECT || topic == ZKL_ASK_TO_TERMINATE)
		return ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_LANES) ? ZKL_LANE_URGENT : ZKL_LANE_BULK;
	return ZKL_LANE_BRIEF;
}

int64_t
zkl_budget_allows_at(const ZklBudget *budget)
{
	return ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_BUDGET) ? budget->paid_until_us - ZKL_BURST_US : 0;
}

void
zkl_budget_spend(ZklBudget *budget, ZklLane lane, int messages, int bytes_each, int64_t now_us)
{
	int64_t bytes = (int64_t) messages * (bytes_each + ZKL_MESSAGE_COST_BYTES);

	budget->paid_until_us = zkl_later(budget->paid_until_us, now_us) +
							bytes * ZKL_SECOND / zkl_lane_limits[lane].bytes_per_second;
}

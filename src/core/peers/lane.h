/*
 * lane.h
 *	  Sorts the traffic between instances into lanes, each with a budget of its own.
 */
#ifndef ZKL_CORE_PEERS_LANE_H
#define ZKL_CORE_PEERS_LANE_H

#include "core/clock.h"
#include "core/peers/message.h"

/* What a message costs beyond its bytes: it takes two writes, however short it is. */
#define ZKL_MESSAGE_COST_BYTES 1500

/* An idle budget allows a burst of this much time's worth of its rate. */
#define ZKL_BURST_US (4 * ZKL_SECOND)

/* In the order in which they are served. */
typedef enum ZklLane
{
	ZKL_LANE_URGENT, /* deadlock searches and terminate requests */
	ZKL_LANE_BRIEF,	 /* counters, and single locks */
	ZKL_LANE_BULK,	 /* all locks */
	ZKL_LANES
} ZklLane;

typedef struct ZklLaneLimits
{
	int bytes_per_second; /* for an instance's answers, and again for its questions */
	int unread_messages;  /* the lane posts nothing to a peer that has this many of ours */
	int gathered_bytes;	  /* of the answers to its queries in flight */
} ZklLaneLimits;

extern const ZklLaneLimits zkl_lane_limits[ZKL_LANES];

/* Limits the bytes that a lane posts each second. It starts zeroed. */
typedef struct ZklBudget
{
	int64_t paid_until_us;
} ZklBudget;

extern ZklLane zkl_lane_of(ZklTopic topic);

/* The time from which the budget allows more spending. A single spending may overdraw it. */
extern int64_t zkl_budget_allows_at(const ZklBudget *budget);
extern void zkl_budget_spend(ZklBudget *budget, ZklLane lane, int messages, int bytes_each,
							 int64_t now_us);

/* test/messages turns these off one at a time, to show that its checkers notice. */
typedef enum ZklTrafficRule
{
	ZKL_TRAFFIC_NONE,
	ZKL_TRAFFIC_SHARE,		/* a question has one query in flight */
	ZKL_TRAFFIC_FRESH,		/* nobody joins a query that has been sent */
	ZKL_TRAFFIC_ONE_ANSWER, /* pieces of two answers are never joined */
	ZKL_TRAFFIC_GATHER,		/* gathered answers have a bound */
	ZKL_TRAFFIC_BUDGET,		/* the bytes posted in a second have a bound */
	ZKL_TRAFFIC_UNREAD,		/* a peer's unread messages have a bound */
	ZKL_TRAFFIC_NEWEST,		/* only an asker's newest questions are kept */
	ZKL_TRAFFIC_KEEP_ALIVE, /* an answer that is held back still shows life */
	ZKL_TRAFFIC_LANES,		/* urgent questions do not queue with views */
	ZKL_TRAFFIC_BACKLOG,	/* a backlog is deleted unread */
	ZKL_TRAFFIC_RULES
} ZklTrafficRule;

#ifdef ZKL_SIMULATION
extern ZklTrafficRule zkl_broken_traffic_rule;
#define ZKL_TRAFFIC_OBEYS(rule) (zkl_broken_traffic_rule != (rule))
#else
#define ZKL_TRAFFIC_OBEYS(rule) true
#endif

#endif

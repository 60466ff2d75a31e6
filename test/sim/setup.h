/*
 * setup.h
 *	  What stays fixed during one history.
 */
#ifndef SIM_SETUP_H
#define SIM_SETUP_H

#include "engine.h"

#define MAX_SERVERS 3
#define MAX_INSTANCES 3
#define MAX_BACKENDS 4
#define MAX_LOCKS 8

typedef struct LockSetup
{
	int permits;	 /* what most callers say */
	bool premade;	 /* its directory is there from the start, and is not ours */
	int64_t counter; /* if not 0, its directory is there and has come this far */
} LockSetup;

typedef enum LinkKind
{
	LINK_NONE,
	LINK_STANDBY,
	LINK_SUBSCRIPTION
} LinkKind;

typedef struct Setup
{
	int servers;
	int64_t tick_time_us;
	int64_t timeout_us;
	int64_t hop_us;	   /* the longest that a message or a wake-up takes, but for faults */
	bool exact_expiry; /* a session ends at its timeout, the earliest that any tickTime allows */
	bool root_missing;

	int instances;
	int backends; /* of each instance */
	int max_requests;
	int spare;
	int chroot_len;
	int locks;
	LockSetup lock[MAX_LOCKS];

	/* The workload. Shares are in percent. */
	int requests; /* of each backend; 0 where a scenario drives them */
	int shared_share;
	int try_share;
	int timed_share;
	int cancel_share;
	int convert_share; /* upgrades and downgrades */
	int token_share;
	int overtake_share;
	int disagree_share;
	int nest_share;
	int several_share; /* calls that name several locks */
	int evict_share;   /* actions after which the instance ends its idle tickets */
	bool names_wander; /* see zkl_wandering_is_common */
	bool has_visitors; /* all instances but the first ask seldom */
	int slow_share;	   /* delays that outlast the core's timers */
	int64_t slow_us;
	int64_t linger_us;
	int foreigners;

	LinkKind links[MAX_INSTANCES][MAX_INSTANCES]; /* from, to */
	int64_t lag_us; /* the longest that one stage of a link takes, but for faults */
	int64_t flush_us;
	bool standbys_have_slots;
	int databases;
	int unpublished_share; /* commits that subscriptions do not carry */
	int ungated_share;	   /* calls with zklock.wait_for_replication off */
	int crash_share;	   /* of the faults */

	int faults;
	uint32_t fault_kinds; /* a bit for each that may be drawn */
	bool only_tampers;	  /* with the tree, and delays nothing */
	bool aims_at_lease;
} Setup;

extern Setup setup;

/* Three servers, three instances and no workload. */
extern void setup_plain(void);

/* With lease_tick_times, the history is about the lease, and the timeout is that many tickTimes. */
extern void setup_draw(int lease_tick_times);

/* Passes a message along a first-in, first-out wire, and returns when it arrives. */
static inline int64_t
wire_pass(int64_t *busy_until_us, int64_t sent_us)
{
	return *busy_until_us = zkl_later(*busy_until_us, sent_us + sim_between(1, setup.hop_us));
}

#endif

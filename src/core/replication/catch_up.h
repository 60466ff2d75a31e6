/*
 * catch_up.h
 *	  Decides whether this instance has applied all that the earlier holders of a lock committed.
 */
#ifndef ZKL_CORE_REPLICATION_CATCH_UP_H
#define ZKL_CORE_REPLICATION_CATCH_UP_H

#include "core/replication/upstreams.h"

/* One way in which data comes in: the WAL on a standby, or else a subscription. */
typedef struct ZklFeed
{
	uint64_t slot;		   /* a subscription's, as hashed; 0 on a standby */
	uint64_t system;	   /* on a standby */
	uint32_t timelines[2]; /* on a standby: those being replayed and received */
	uint64_t slot_has;	   /* on a standby with a slot: how far it has received; else 0 */
	uint64_t visible;	   /* new snapshots show the upstream's WAL up to here, at least */
	bool is_drained; /* what had been received when an upstream last came or went is applied */
} ZklFeed;

/* One backend's wait. */
typedef struct ZklCatchUp
{
	int64_t started_at; /* when this instance last started, by the clock of its reports */
	bool has_begun;
	uint64_t since; /* only what is current as of this count of replies will do */
	uint64_t membership;

	/* By upstream: what it had committed when the wait began. Later commits are not chased. */
	bool has_target[ZKL_MAX_UPSTREAMS];
	uint64_t targets[ZKL_MAX_UPSTREAMS];
} ZklCatchUp;

typedef enum ZklLagKind
{
	ZKL_CAUGHT_UP,
	ZKL_LAG_UNKNOWN, /* until ZooKeeper has replied */
	ZKL_BEHIND
} ZklLagKind;

typedef struct ZklLag
{
	ZklLagKind kind;
	bool wakes_worker; /* it has positions to read */

	/* For ZKL_BEHIND. */
	int feed;
	char upstream[ZKL_INSTANCE_NAME_SIZE];
} ZklLag;

/* Could the feed come from this upstream? Slots of one name cannot be told apart. */
extern bool zkl_feed_may_come_from(const ZklFeed *feed, const ZklPosition *position);

/*
 * Call it first after the grant, with all but started_at zeroed, and then again whenever a feed or
 * an upstream may have moved on.
 */
extern ZklLag zkl_catch_up_check(ZklCatchUp *wait, ZklUpstreams *upstreams, const ZklFeed *feeds,
								 int feed_count);

#endif

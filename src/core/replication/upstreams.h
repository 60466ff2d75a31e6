/*
 * upstreams.h
 *	  What this instance has read of the other instances' positions.
 *
 * ZooKeeper delivers a watch's event before anything that reflects a later change. So what is still
 * watched is as new as any grant, and so is what was read after that grant.
 */
#ifndef ZKL_CORE_REPLICATION_UPSTREAMS_H
#define ZKL_CORE_REPLICATION_UPSTREAMS_H

#include <stdatomic.h>

#include "core/replication/position.h"
#include "core/session/op.h"

#ifdef ZKL_SIMULATION
#define ZKL_MAX_UPSTREAMS 8
#else
#define ZKL_MAX_UPSTREAMS 256
#endif

/* How new a copy of something in ZooKeeper is. */
typedef struct ZklFreshness
{
	uint64_t read_at; /* by the count of replies; 0 for never */
	bool is_watched;
	bool is_reading;
} ZklFreshness;

typedef struct ZklUpstream
{
	uint64_t session;
	bool is_gone; /* it is remembered until its room is needed */

	/* Set by any waiter: a bit for each slot of the position that was drained since it went. */
	_Atomic uint64_t drained_slots;

	ZklFreshness freshness;
	ZklPosition position;
} ZklUpstream;

/* Shared, and starts zeroed. The worker writes it, under a lock that its readers share. */
typedef struct ZklUpstreams
{
	uint64_t replies;
	uint64_t membership; /* changes when an upstream comes or goes */
	ZklFreshness listing;
	bool has_overflowed;
	_Atomic bool is_wanted;	  /* a waiter sets it, to have all that is not watched read again */
	_Atomic bool wants_reply; /* set before is_wanted, to list the directory even if watched */
	int count;
	ZklUpstream all[ZKL_MAX_UPSTREAMS];
} ZklUpstreams;

static inline bool
zkl_freshness_is_current(const ZklFreshness *freshness, uint64_t since)
{
	return freshness->is_watched || freshness->read_at > since;
}

/*
 * Each of these records a read that the worker must now send, with a watch. The second returns the
 * session of a position to read, or 0. Without is_wanted, only a new position is read.
 */
extern bool zkl_upstreams_start_listing(ZklUpstreams *upstreams);
extern uint64_t zkl_upstreams_start_read(ZklUpstreams *upstreams, bool is_wanted);

/* These take the replies, lost or not. */
extern void zkl_upstreams_listed(ZklUpstreams *upstreams, const ZklReply *reply,
								 uint64_t own_session);
extern void zkl_upstreams_read(ZklUpstreams *upstreams, uint64_t session, const ZklReply *reply);

/* A watch has fired: on that session's position or, for 0, on the directory. */
extern void zkl_upstreams_changed(ZklUpstreams *upstreams, uint64_t session);

/* The watches and the reads under way are lost. Call it before the next connection is used. */
extern void zkl_upstreams_disconnected(ZklUpstreams *upstreams);

#endif

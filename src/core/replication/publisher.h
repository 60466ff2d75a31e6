/*
 * publisher.h
 *	  Decides when an instance that others replicate from writes its position.
 *
 * The position rides in each multi that may let another instance have a lock, so whoever sees the
 * ticket go can read the commits made under it. A lock that stays here causes no write.
 */
#ifndef ZKL_CORE_REPLICATION_PUBLISHER_H
#define ZKL_CORE_REPLICATION_PUBLISHER_H

#include "core/replication/position.h"
#include "core/session/session.h"

#define ZKL_RECENT_POSITIONS 64

/* Private to the worker, and starts zeroed. */
typedef struct ZklPublisher
{
	bool exists;	/* the znode does, as far as is known */
	bool is_stored; /* the last write that was sent has succeeded */
	int in_flight;
	int64_t paused_until_us; /* after a refusal */
	ZklPosition sent;

	/* The last values of "committed" that were sent. A waiter's target is one of them, or older. */
	uint64_t recent[ZKL_RECENT_POSITIONS];
	uint64_t recent_count;
} ZklPublisher;

/* Might this call of the core let another instance have a lock? */
extern bool zkl_publisher_concerns(ZklSession *session, const ZklCall *call);

/* Must the position go first in such a call? */
extern bool zkl_publisher_must_ride(const ZklPublisher *publisher, const ZklPosition *now,
									int64_t now_us);

/*
 * Is a write of its own due? If so, "now" is what to write: unless the last write has failed, its
 * "committed" is put back to what was sent, since no later commit's lock has been given up.
 */
extern bool zkl_publisher_has_news(const ZklPublisher *publisher, ZklPosition *now, int64_t now_us);

/* Records a write of either kind, and returns the verb for it. */
extern ZklVerb zkl_publisher_send(ZklPublisher *publisher, const ZklPosition *now);

/* Takes the reply to a multi whose first op is that write, lost or not. */
extern void zkl_publisher_reply(ZklPublisher *publisher, ZklVerb verb, const ZklReply *reply,
								int64_t now_us);

/* For a new session or another root, where the znode does not exist yet. */
extern void zkl_publisher_start_over(ZklPublisher *publisher);

#endif

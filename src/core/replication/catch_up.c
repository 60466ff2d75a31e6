/*
 * catch_up.c
 *	  Compares each feed with each upstream that it may come from.
 *
 * The feed's true upstream is among those, and the comparison with it is exact. The others can only
 * add a needless wait.
 */
#include "core/replication/catch_up.h"
#include "core/check.h"

/*
 * Is the standby on the upstream's timeline? After a promotion, it stays on the parent timeline
 * until it has replayed the fork.
 */
static bool
shares_history(const ZklFeed *feed, const ZklPosition *position)
{
	return position->system == feed->system &&
		   (position->timeline == feed->timelines[0] || position->timeline == feed->timelines[1] ||
			(position->parent_timeline == feed->timelines[0] &&
			 feed->visible <= position->forked_at));
}

/*
 * Copies of one data directory share a history. The slots tell some apart: a standby has received
 * at least as much as its own upstream's slot says.
 */
bool
zkl_feed_may_come_from(const ZklFeed *feed, const ZklPosition *position)
{
	if (feed->slot != 0)
		return zkl_position_find_slot(position, feed->slot) != NULL;
	return shares_history(feed, position) &&
		   (feed->slot_has == 0 || feed->slot_has >= position->standbys_have);
}

/* An upstream that comes or goes may be one that has restarted, so the targets are taken anew. */
static void
begin(ZklCatchUp *wait, const ZklUpstreams *upstreams)
{
	wait->has_begun = true;
	wait->since = ZKL_OBEYS(ZKL_RULE_FRESH_POSITION) ? upstreams->replies : 0;
	wait->membership = upstreams->membership;
	memset(wait->has_target, 0, sizeof(wait->has_target));
}

/*
 * Records each upstream's position as its target, once that is current. Returns whether all targets
 * are known.
 */
static bool
take_targets(ZklCatchUp *wait, const ZklUpstreams *upstreams)
{
	bool are_known = zkl_freshness_is_current(&upstreams->listing, wait->since);

	for (int i = 0; i < upstreams->count; i++)
	{
		const ZklUpstream *upstream = &upstreams->all[i];

		if (upstream->is_gone || wait->has_target[i])
			continue;
		wait->has_target[i] = zkl_freshness_is_current(&upstream->freshness, wait->since);
		wait->targets[i] = upstream->position.committed;
		are_known &= wait->has_target[i];
	}
	return are_known;
}

/* What the upstream has published of a subscription's slot. NULL for a standby's feed. */
static const ZklSlotProgress *
find_progress(const ZklFeed *feed, const ZklPosition *position)
{
	return feed->slot != 0 ? zkl_position_find_slot(position, feed->slot) : NULL;
}

/*
 * A subscriber cannot always tell how far it has come, so the progress that it has reported to its
 * publisher counts too.
 */
static bool
has_reached(const ZklCatchUp *wait, const ZklFeed *feed, const ZklPosition *position,
			uint64_t target)
{
	const ZklSlotProgress *progress = find_progress(feed, position);

	if (feed->visible >= target)
		return true;
	if (progress == NULL)
		return false;
	return progress->durable >= target ||
		   (progress->applied >= target &&
			(progress->reported_at >= wait->started_at || !ZKL_OBEYS(ZKL_RULE_FRESH_REPORT)));
}

static bool
has_come_back(const ZklUpstreams *upstreams, const ZklFeed *feed, const ZklUpstream *gone)
{
	for (const ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
		if (!each->is_gone && each->position.system == gone->position.system &&
			zkl_feed_may_come_from(feed, &each->position))
			return true;
	return false;
}

/*
 * An upstream that has gone may have committed more than it published. So the wait lasts until the
 * feed has applied all that it received, or the upstream is back.
 */
static bool
is_undrained(const ZklUpstreams *upstreams, ZklUpstream *gone, const ZklFeed *feed)
{
	const ZklSlotProgress *progress = find_progress(feed, &gone->position);
	uint64_t bit = progress != NULL && progress->slot == feed->slot
					   ? UINT64_C(1) << (progress - gone->position.slots)
					   : 0;

	if (feed->is_drained)
		gone->drained_slots |= bit;
	return !feed->is_drained && (gone->drained_slots & bit) == 0 &&
		   !has_come_back(upstreams, feed, gone);
}

static bool
is_behind(const ZklCatchUp *wait, ZklUpstreams *upstreams, int index, const ZklFeed *feed)
{
	ZklUpstream *upstream = &upstreams->all[index];

	if (!zkl_feed_may_come_from(feed, &upstream->position))
		return false;
	if (upstream->is_gone)
		return is_undrained(upstreams, upstream, feed);
	return !has_reached(wait, feed, &upstream->position, wait->targets[index]);
}

static bool
ask_for_reads(ZklUpstreams *upstreams)
{
	return !atomic_exchange(&upstreams->is_wanted, true);
}

/*
 * Might an upstream have gone unnoticed? A session's end deletes its tickets and its position at
 * once, but the events come one by one, so the grant may be ahead of that news. Any reply comes
 * after all those events.
 */
static bool
may_miss_departure(const ZklCatchUp *wait, const ZklUpstreams *upstreams, const ZklFeed *feeds,
				   int feed_count)
{
	if (upstreams->replies > wait->since)
		return false;
	for (const ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
		for (int i = 0; i < feed_count; i++)
			if (!each->is_gone && !feeds[i].is_drained &&
				zkl_feed_may_come_from(&feeds[i], &each->position))
				return true;
	return false;
}

ZklLag
zkl_catch_up_check(ZklCatchUp *wait, ZklUpstreams *upstreams, const ZklFeed *feeds, int feed_count)
{
	if (feed_count == 0 || !ZKL_OBEYS(ZKL_RULE_CATCH_UP))
		return (ZklLag){.kind = ZKL_CAUGHT_UP};
	if (!wait->has_begun || wait->membership != upstreams->membership)
		begin(wait, upstreams);
	if (!take_targets(wait, upstreams))
		return (ZklLag){.kind = ZKL_LAG_UNKNOWN, .wakes_worker = ask_for_reads(upstreams)};
	for (int i = 0; i < upstreams->count; i++)
	{
		const ZklUpstream *upstream = &upstreams->all[i];

		for (int feed = 0; feed < feed_count; feed++)
		{
			ZklLag lag = {.kind = ZKL_BEHIND, .feed = feed};

			if (!is_behind(wait, upstreams, i, &feeds[feed]))
				continue;
			memcpy(lag.upstream, upstream->position.instance, sizeof(lag.upstream));

			/* Only its watch tells of the upstream's next report. */
			if (!upstream->is_gone && !upstream->freshness.is_watched && feeds[feed].slot != 0)
				lag.wakes_worker = ask_for_reads(upstreams);
			return lag;
		}
	}
	if (!may_miss_departure(wait, upstreams, feeds, feed_count))
		return (ZklLag){.kind = ZKL_CAUGHT_UP};
	upstreams->wants_reply = true;
	return (ZklLag){.kind = ZKL_LAG_UNKNOWN, .wakes_worker = ask_for_reads(upstreams)};
}

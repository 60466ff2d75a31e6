/*
 * upstreams.c
 *	  Applies the listings, reads and watch events of the position znodes.
 */
#include "core/replication/upstreams.h"

static ZklUpstream *
find(ZklUpstreams *upstreams, uint64_t session)
{
	for (int i = 0; i < upstreams->count; i++)
		if (upstreams->all[i].session == session)
			return &upstreams->all[i];
	return NULL;
}

static ZklUpstream *
find_room(ZklUpstreams *upstreams)
{
	ZklUpstream *oldest = NULL;

	if (upstreams->count < ZKL_MAX_UPSTREAMS)
		return &upstreams->all[upstreams->count++];
	for (ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
		if (each->is_gone &&
			(oldest == NULL || each->freshness.read_at < oldest->freshness.read_at))
			oldest = each;
	return oldest;
}

static void
set_gone(ZklUpstreams *upstreams, ZklUpstream *upstream, bool is_gone)
{
	if (upstream->is_gone == is_gone)
		return;
	upstream->is_gone = is_gone;
	upstream->drained_slots = 0;
	upstream->freshness.is_watched = false;
	if (!is_gone)
		upstream->freshness.read_at = 0;
	upstreams->membership++;
}

bool
zkl_upstreams_start_listing(ZklUpstreams *upstreams)
{
	bool wants_reply = atomic_exchange(&upstreams->wants_reply, false);

	if ((upstreams->listing.is_watched && !wants_reply) || upstreams->listing.is_reading)
		return false;
	upstreams->listing.is_reading = true;
	return true;
}

uint64_t
zkl_upstreams_start_read(ZklUpstreams *upstreams, bool is_wanted)
{
	for (ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
	{
		ZklFreshness *freshness = &each->freshness;

		if (each->is_gone || freshness->is_watched || freshness->is_reading ||
			(!is_wanted && freshness->read_at != 0))
			continue;
		freshness->is_reading = true;
		return each->session;
	}
	return 0;
}

/* A read that fails sets no watch. Returns false if the reply tells nothing. */
static bool
take_reply(ZklUpstreams *upstreams, ZklFreshness *freshness, const ZklReply *reply)
{
	freshness->is_reading = false;
	if (reply->lost || (reply->status != ZKL_OK && reply->status != ZKL_NO_NODE))
		return false;
	freshness->read_at = ++upstreams->replies;
	freshness->is_watched = reply->status == ZKL_OK;
	return true;
}

static void
add(ZklUpstreams *upstreams, uint64_t session)
{
	ZklUpstream *room = find_room(upstreams);

	upstreams->has_overflowed |= room == NULL;
	if (room != NULL)
		*room = (ZklUpstream){.session = session};
	upstreams->membership++;
}

void
zkl_upstreams_listed(ZklUpstreams *upstreams, const ZklReply *reply, uint64_t own_session)
{
	bool is_listed[ZKL_MAX_UPSTREAMS] = {0};
	int child_count = reply->status == ZKL_OK ? reply->child_count : 0;

	if (!take_reply(upstreams, &upstreams->listing, reply))
		return;
	for (int i = 0; i < child_count; i++)
	{
		const ZklUpstream *known = find(upstreams, zkl_position_parse_node(reply->children[i]));

		if (known != NULL)
			is_listed[known - upstreams->all] = true;
	}
	for (int i = 0; i < upstreams->count; i++)
		set_gone(upstreams, &upstreams->all[i], !is_listed[i]);
	upstreams->has_overflowed = false;
	for (int i = 0; i < child_count; i++)
	{
		uint64_t session = zkl_position_parse_node(reply->children[i]);

		if (session != 0 && session != own_session && find(upstreams, session) == NULL)
			add(upstreams, session);
	}
}

void
zkl_upstreams_read(ZklUpstreams *upstreams, uint64_t session, const ZklReply *reply)
{
	ZklUpstream *upstream = find(upstreams, session);

	if (upstream == NULL || !take_reply(upstreams, &upstream->freshness, reply))
		return;
	if (reply->status == ZKL_OK)
		zkl_position_read((ZklText){reply->data, reply->data_len}, &upstream->position);
	else
		set_gone(upstreams, upstream, true);
}

void
zkl_upstreams_changed(ZklUpstreams *upstreams, uint64_t session)
{
	ZklUpstream *upstream = find(upstreams, session);

	if (session == 0)
		upstreams->listing.is_watched = false;
	else if (upstream != NULL)
		upstream->freshness.is_watched = false;
}

void
zkl_upstreams_disconnected(ZklUpstreams *upstreams)
{
	upstreams->listing.is_watched = upstreams->listing.is_reading = false;
	for (ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
		each->freshness.is_watched = each->freshness.is_reading = false;
}

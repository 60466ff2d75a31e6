/*
 * publisher.c
 *	  Keeps track of what the position znode holds, and of what it should.
 */
#include "core/replication/publisher.h"

#define REFUSAL_PAUSE_US ZKL_SECOND

bool
zkl_publisher_concerns(ZklSession *session, const ZklCall *call)
{
	for (int i = 0; i < call->op_count; i++)
	{
		const ZklLockOp *op = zkl_session_op(session, call, i);

		if (op->verb == ZKL_VERB_DELETE ? !zkl_lock_op_is_on_directory(op)
										: op->verb == ZKL_VERB_SET && (op->flags & ZKL_FLAG_SHARED))
			return true;
	}
	return false;
}

bool
zkl_publisher_must_ride(const ZklPublisher *publisher, const ZklPosition *now, int64_t now_us)
{
	return now_us >= publisher->paused_until_us && ZKL_OBEYS(ZKL_RULE_PUBLISH) &&
		   (!publisher->is_stored || now->committed != publisher->sent.committed);
}

/* Only progress past a position that somebody may be waiting for is worth a write. */
static bool
passes_target(const ZklPublisher *publisher, uint64_t from, uint64_t to)
{
	for (int i = 0; i < ZKL_RECENT_POSITIONS; i++)
		if (from < publisher->recent[i] && publisher->recent[i] <= to)
			return true;
	return false;
}

/* A new walsender may serve a subscriber that has restarted, and that trusts no earlier report. */
static bool
has_slot_news(const ZklPublisher *publisher, const ZklSlotProgress *sent,
			  const ZklSlotProgress *now)
{
	uint64_t committed = publisher->sent.committed;

	return sent->slot != now->slot || (sent->durable < committed &&
									   (now->durable >= committed || now->sender != sent->sender ||
										passes_target(publisher, sent->applied, now->applied)));
}

bool
zkl_publisher_has_news(const ZklPublisher *publisher, ZklPosition *now, int64_t now_us)
{
	const ZklPosition *sent = &publisher->sent;
	bool has_news;

	if (publisher->in_flight > 0 || now_us < publisher->paused_until_us)
		return false;
	if (!publisher->is_stored)
		return true;
	has_news = now->slot_count != sent->slot_count || strcmp(now->instance, sent->instance) != 0;
	has_news |= now->standbys_have < sent->standbys_have ||
				(sent->standbys_have < sent->committed && now->standbys_have >= sent->committed);
	for (int i = 0; i < now->slot_count && !has_news; i++)
		has_news = has_slot_news(publisher, &sent->slots[i], &now->slots[i]);
	now->committed = sent->committed;
	return has_news;
}

ZklVerb
zkl_publisher_send(ZklPublisher *publisher, const ZklPosition *now)
{
	ZklVerb verb = publisher->exists ? ZKL_VERB_SET : ZKL_VERB_CREATE_EPHEMERAL;

	if (now->committed != publisher->sent.committed)
		publisher->recent[publisher->recent_count++ % ZKL_RECENT_POSITIONS] = now->committed;
	publisher->sent = *now;
	publisher->is_stored = false;
	publisher->in_flight++;
	return verb;
}

/*
 * A wrong guess at whether the znode exists is corrected. Any other failure pauses the publishing,
 * since otherwise no ticket could be deleted. ZKL_NO_NODE for a create means that the directory is
 * missing, and then no instance is registered there to read it.
 */
static void
take_refusal(ZklPublisher *publisher, ZklVerb verb, ZklStatus status, int64_t now_us)
{
	if (status == ZKL_NODE_EXISTS)
		publisher->exists = true;
	else if (status == ZKL_NO_NODE && verb == ZKL_VERB_SET)
		publisher->exists = false;
	else
		publisher->paused_until_us = now_us + REFUSAL_PAUSE_US;
}

void
zkl_publisher_reply(ZklPublisher *publisher, ZklVerb verb, const ZklReply *reply, int64_t now_us)
{
	bool has_succeeded = !reply->lost && reply->status == ZKL_OK;

	ZKL_CHECK(publisher->in_flight > 0);
	publisher->is_stored = --publisher->in_flight == 0 && has_succeeded;
	if (has_succeeded)
		publisher->exists = true;
	else if (!reply->lost && reply->failed_op == 0)
		take_refusal(publisher, verb, reply->status, now_us);
}

void
zkl_publisher_start_over(ZklPublisher *publisher)
{
	publisher->exists = publisher->is_stored = false;
	publisher->paused_until_us = 0;
}

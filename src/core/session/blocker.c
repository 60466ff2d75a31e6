/*
 * blocker.c
 *	  Watches the node that a ticket waits for, and reads the node's data where that matters.
 *
 * The data matters to a shared ticket, which may pass a downgraded node. It also matters to a
 * ticket that wants a witness: one with a try, or with waiters that must fail if the node is in
 * use. A soft node may have been released already, so only a firm node is a witness, or one whose
 * instance has been silent for too long.
 */
#include <string.h>

#include "core/lock/ticket.h"
#include "core/session/blocker.h"
#include "core/session/outbox.h"

static bool
is_blocked(const ZklTicket *ticket)
{
	return ticket->place.blocker.exists && ticket->place.remote_ahead > 0 &&
		   !zkl_list_is_empty(&ticket->waiters);
}

static bool
is_readable(const ZklBlocker *blocker)
{
	return blocker->name[0] != '\0';
}

static bool
wants_witness(const ZklTicket *ticket)
{
	return ticket->place.remote_ahead > 0 && !zkl_list_is_empty(&ticket->waiters) &&
		   (ticket->tries > 0 || ticket->place.blocker.verdict != ZKL_WAITING);
}

static bool
needs_blocker_as_witness(const ZklTicket *ticket)
{
	return ticket->place.blocker.exists && wants_witness(ticket);
}

/*
 * The blocker was in use as of the given call. Of the requests that had begun by then, this fails
 * the tries, and the other waiters too unless the verdict is ZKL_WAITING.
 */
static void
refuse(ZklStep *step, ZklTicket *ticket, ZklOutcome verdict, ZklOutcome refusal, uint64_t as_of)
{
	ZKL_EACH(ZklRequest, request, &ticket->waiters)
	{
		if (request->began_call > as_of)
			continue;
		if (request->is_try)
			zkl_ticket_fail(step, request, verdict == ZKL_PERMITS_DIFFER ? verdict : refusal);
		else if (verdict != ZKL_WAITING)
			zkl_ticket_fail(step, request, verdict);
	}
}

void
zkl_blocker_set(ZklStep *step, ZklTicket *ticket, const ZklNode *node, ZklOutcome verdict,
				uint64_t as_of)
{
	ZklBlocker *blocker = &ticket->place.blocker;

	if (node == NULL)
	{
		*blocker = (ZklBlocker){0};
		return;
	}
	if (!blocker->exists || blocker->node.sequence != node->sequence ||
		(is_readable(blocker) && strcmp(blocker->name, node->name) != 0))
	{
		size_t size = strlen(node->name) + 1;

		*blocker = (ZklBlocker){.node = *node, .verdict = verdict, .exists = true};
		blocker->node.name = NULL;
		if (size <= sizeof(blocker->name))
			memcpy(blocker->name, node->name, size);
	}
	if (!is_readable(blocker))
		refuse(step, ticket, verdict, ZKL_REFUSED, as_of);
}

/*
 * Until the child watch fires, the last listing still holds, and so our own node still exists.
 * Unless it is kept, the ticket is sealed to save the listing that would keep it open: a rival that
 * has just left usually queues again at once.
 */
bool
zkl_blocker_clears_way(ZklStep *step, ZklTicket *ticket)
{
	if (ticket->mode == ZKL_PERMIT || ticket->place.remote_ahead != 1 || !ticket->lock->watched)
		return false;
	ticket->place.remote_ahead = 0;
	ticket->place.blocker = (ZklBlocker){0};
	if (ticket->place.kept && !ticket->place.sealed)
		ticket->lock->needs_listing = true;
	else
	{
		ticket->place.sealed = true;
		ticket->place.watch_at_us = step->now_us + ZKL_WATCH_AFTER_US;
	}
	return true;
}

bool
zkl_blocker_needs_child_watch(const ZklTicket *ticket)
{
	if (ticket->mode == ZKL_PERMIT)
		return !zkl_list_is_empty(&ticket->waiters) && !ticket->place.unlisted;
	return is_blocked(ticket) && !is_readable(&ticket->place.blocker);
}

bool
zkl_blocker_needs_listing(const ZklTicket *ticket)
{
	return wants_witness(ticket) &&
		   (ticket->mode == ZKL_PERMIT || !is_readable(&ticket->place.blocker)) &&
		   ticket->place.listed_as_of < ticket->probe_call;
}

bool
zkl_blocker_needs_write(const ZklSession *session, const ZklTicket *ticket)
{
	if (!wants_witness(ticket))
		return false;
	return zkl_outbox_needs_write(session, ticket->probe_call) ||
		   session->last_write < ticket->place.blocker.silence_call;
}

static bool
needs_read(const ZklTicket *ticket)
{
	const ZklBlocker *blocker = &ticket->place.blocker;

	if (!is_blocked(ticket) || !is_readable(blocker) || blocker->reading ||
		ticket->lock->needs_listing)
		return false;
	if (needs_blocker_as_witness(ticket))
		return !blocker->watched || blocker->read_as_of < ticket->probe_call ||
			   (ticket->tries > 0 && blocker->read_as_of < blocker->silence_call);

	/*
	 * An unsealed ticket has the child watch, but that does not report a downgrade, and reveals a
	 * deletion only after another listing. A kept one needs that listing anyway, to stay open.
	 */
	return !blocker->watched && ticket->mode != ZKL_PERMIT &&
		   (ticket->place.sealed || ticket->mode == ZKL_SHARED ||
			(ticket->place.remote_ahead == 1 && !ticket->place.kept));
}

void
zkl_blocker_plan_read(ZklStep *step, ZklSession *session, ZklTicket *ticket)
{
	ZklLockOp op;

	if (!needs_read(ticket))
		return;
	op = zkl_lock_op(step, ZKL_VERB_GET, ticket->lock, ticket);
	op.watch = true;
	zkl_lock_op_set_node(&op, ticket->place.blocker.name);
	ticket->place.blocker.reading = true;
	zkl_outbox_send(step, session, op);
}

/* A session has one watch on a path, however many of its tickets rely on it. */
static void
unwatch_unless_shared(ZklStep *step, ZklSession *session, ZklLock *lock, const char *name)
{
	ZklLockOp op = zkl_lock_op(step, ZKL_VERB_UNWATCH_DATA, lock, NULL);

	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		const ZklBlocker *blocker = &ticket->place.blocker;

		if ((blocker->watched || blocker->reading) && strcmp(blocker->name, name) == 0)
			return;
	}
	zkl_lock_op_set_node(&op, name);
	if (!zkl_outbox_is_full(session) && ZKL_OBEYS(ZKL_RULE_UNWATCH))
		zkl_outbox_send(step, session, op);
}

void
zkl_blocker_unwatch(ZklStep *step, ZklSession *session, ZklTicket *ticket)
{
	ZklBlocker *blocker = &ticket->place.blocker;

	if (!blocker->watched)
		return;
	blocker->watched = false;
	unwatch_unless_shared(step, session, ticket->lock, blocker->name);
}

static int
read_flags(const ZklBlocker *blocker, const ZklReply *reply)
{
	int firm = blocker->node.foreign || !ZKL_OBEYS(ZKL_RULE_FIRM) ? ZKL_FLAG_FIRM : 0;

	if (blocker->node.foreign)
		return firm;
	return firm | zkl_node_parse_flags(reply->data, reply->data_len);
}

static bool
may_pass(const ZklTicket *ticket, const ZklBlocker *blocker, int flags)
{
	return ticket->mode == ZKL_SHARED &&
		   (blocker->node.mode == ZKL_SHARED ||
			(blocker->node.mode == ZKL_EXCLUSIVE && (flags & ZKL_FLAG_SHARED)));
}

/*
 * Counts the blocker as using one permit. The next listing shows whether that node is still there,
 * and whether enough permits are in use to refuse the try.
 */
static void
count_permit(ZklStep *step, ZklSession *session, ZklTicket *ticket, bool firm)
{
	ZklPlace *place = &ticket->place;

	place->firm_below = place->blocker.node.sequence + 1;
	if (!firm)
		place->silent_session = place->blocker.node.session;
	zkl_blocker_unwatch(step, session, ticket);
	place->blocker = (ZklBlocker){0};
	ticket->lock->needs_listing = true;
}

static void
judge_blocker(ZklStep *step, ZklSession *session, ZklTicket *ticket, const ZklReply *reply,
			  bool firm)
{
	ZklBlocker *blocker = &ticket->place.blocker;

	if (!firm)
	{
		if (blocker->soft_since_us == 0)
			blocker->soft_since_us = step->now_us;
		if (blocker->silence_call == 0 || session->last_replied_write < blocker->silence_call)
			return;
		ZKL_EACH(ZklRequest, request, &ticket->waiters)
		{
			zkl_node_parse_instance(reply->data, reply->data_len, request->owner->silent_instance);
		}
	}
	if (ticket->mode == ZKL_PERMIT && blocker->verdict == ZKL_WAITING)
		count_permit(step, session, ticket, firm);
	else if (!firm)
		refuse(step, ticket, ZKL_WAITING, ZKL_REFUSED_BY_SILENCE, blocker->read_as_of);
	else
	{
		if (blocker->verdict == ZKL_WAITING)
			ticket->lock->witness = *blocker;
		refuse(step, ticket, blocker->verdict, ZKL_REFUSED, blocker->read_as_of);
	}
}

void
zkl_blocker_reply(ZklStep *step, ZklSession *session, const ZklLockOp *op, const ZklReply *reply,
				  uint64_t as_of)
{
	ZklTicket *ticket = zkl_lock_op_ticket(op);
	ZklBlocker *blocker = ticket ? &ticket->place.blocker : NULL;
	int flags;

	if (blocker == NULL || strcmp(blocker->name, op->node) != 0)
	{
		if (reply->status == ZKL_OK)
			unwatch_unless_shared(step, session, op->lock, op->node);
		return;
	}
	blocker->reading = false;
	if (reply->status != ZKL_OK)
	{
		if (reply->status != ZKL_NO_NODE)
			blocker->name[0] = '\0';
		op->lock->needs_listing = true;
		return;
	}
	blocker->watched = true;
	blocker->read_as_of = as_of;
	flags = read_flags(blocker, reply);

	/* A node that was downgraded had been granted, so nothing exclusive is ahead of it. */
	if (may_pass(ticket, blocker, flags))
		ticket->place.remote_ahead = 0;
	else if (needs_blocker_as_witness(ticket))
		judge_blocker(step, session, ticket, reply, flags & ZKL_FLAG_FIRM);
}

/* A lock remembers its last firm blocker. Reading that again refuses a try without a create. */
ZklTicket *
zkl_witness_find_tries(const ZklLock *lock)
{
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (ticket->dead)
			continue;
		if (lock->witness.exists && ticket->place.state == ZKL_TICKET_NEW &&
			ticket->request_count == ticket->tries && ticket->permits == 1)
			return ticket;
		break;
	}
	return NULL;
}

void
zkl_witness_reply(ZklStep *step, ZklLock *lock, const ZklReply *reply, uint64_t as_of)
{
	ZklBlocker *witness = &lock->witness;
	ZklTicket *ticket = zkl_witness_find_tries(lock);

	witness->reading = false;
	if (reply->status != ZKL_OK ||
		(ticket && may_pass(ticket, witness, read_flags(witness, reply))))
		witness->exists = false;
	else if (ticket != NULL)
		refuse(step, ticket, ZKL_WAITING, ZKL_REFUSED, as_of);
}

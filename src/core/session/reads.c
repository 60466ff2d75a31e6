/*
 * reads.c
 *	  Decides which listings and watches a lock needs, and which nodes to read.
 */
#include "core/session/reads.h"
#include "core/lock/queue.h"
#include "core/session/blocker.h"
#include "core/session/directory.h"
#include "core/session/outbox.h"

/*
 * Does the ticket need to notice new nodes? A sealed one cares only about a try, and only while it
 * is last: otherwise the try waits for the node behind it.
 */
static bool
watches_for_newcomers(const ZklTicket *ticket)
{
	const ZklPlace *place = &ticket->place;

	if (!place->sealed)
		return !place->unlisted || place->wants_watch || place->firm;
	return place->wants_watch && !place->has_rival_behind && !place->firm && !ticket->dead &&
		   ticket->link.next == &ticket->lock->tickets;
}

bool
zkl_reads_want_child_watch(const ZklLock *lock)
{
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		const ZklPlace *place = &ticket->place;

		if (place->state == ZKL_TICKET_NEW)
		{
			if (zkl_queue_is_parked(ticket) &&
				zkl_ticket_before(ticket)->place.state == ZKL_TICKET_QUEUED)
				return true;
		}
		else if (watches_for_newcomers(ticket) || zkl_blocker_needs_child_watch(ticket))
			return true;
	}
	return false;
}

static void
plan_listing(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	ZklLockOp op = zkl_lock_op(step, ZKL_VERB_LIST, lock, NULL);
	bool needed = lock->needs_listing;

	op.watch = zkl_reads_want_child_watch(lock);
	needed |= op.watch && !lock->watched;
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		needed |= zkl_blocker_needs_listing(ticket);
	}
	if (lock->must_list || (needed && lock->listings == 0))
	{
		lock->listings++;
		zkl_outbox_send(step, session, op);
	}
}

/*
 * A ticket must notice if its node is deleted by hand. An unsealed ticket sees that through the
 * child watch, and a soft ticket is about to go or turn firm, so only a firm, sealed ticket needs a
 * self-watch. That includes a waiting ticket: without its node, other instances would no longer see
 * what our later tickets are waiting for.
 */
static bool
needs_self_watch(const ZklTicket *ticket)
{
	const ZklPlace *place = &ticket->place;

	return place->firm && place->sealed && !place->watches_itself && !ticket->dead &&
		   place->placed && ZKL_OBEYS(ZKL_RULE_SELF_WATCH);
}

void
zkl_reads_plan(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	if (!zkl_outbox_has_room(session))
		return;
	plan_listing(step, session, lock);
	zkl_directory_plan_reads(step, session, lock);
	if (zkl_witness_find_tries(lock) != NULL && !lock->witness.reading)
	{
		ZklLockOp op = zkl_lock_op(step, ZKL_VERB_GET, lock, NULL);

		zkl_lock_op_set_node(&op, lock->witness.name);
		lock->witness.reading = true;
		zkl_outbox_send(step, session, op);
	}
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (!zkl_outbox_has_room(session))
			return;
		zkl_blocker_plan_read(step, session, ticket);
		if (needs_self_watch(ticket))
		{
			ZklLockOp op = zkl_lock_op(step, ZKL_VERB_LIST, lock, ticket);

			op.watch = true;
			ticket->place.watches_itself = true;
			zkl_outbox_send(step, session, op);
		}
	}
}

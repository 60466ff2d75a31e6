/*
 * listing.c
 *	  Finds each of our tickets in a listing, and what stands ahead of it and behind it.
 */
#include "core/session/listing.h"
#include "core/lock/ticket.h"
#include "core/session/blocker.h"
#include "core/session/outbox.h"

typedef struct Listing
{
	const ZklNode *queue;
	uint64_t session;
	uint64_t as_of;
} Listing;

static bool
is_ours(const Listing *listing, const ZklNode *node)
{
	return !node->foreign && node->session == listing->session;
}

/*
 * Does the node belong to another session, and count? Past the limit, sequence numbers repeat. Two
 * tickets that were ordered by such numbers could wait for each other, so those nodes are ignored.
 */
static bool
is_rival(const Listing *listing, const ZklNode *node)
{
	return !is_ours(listing, node) &&
		   (node->sequence < ZKL_SEQUENCE_LIMIT || !ZKL_OBEYS(ZKL_RULE_COUNTER));
}

static void
place_lock(ZklStep *step, const Listing *listing, ZklTicket *ticket, int index)
{
	const ZklNode *blocker = NULL;
	ZklOutcome verdict = ZKL_WAITING;

	ticket->place.remote_ahead = 0;
	for (int i = index - 1; i >= 0; i--)
	{
		const ZklNode *node = &listing->queue[i];
		bool shared = node->mode == ZKL_SHARED;

		if (!is_rival(listing, node) || (shared && ticket->mode == ZKL_SHARED))
			continue;
		if (ticket->place.remote_ahead++ == 0)
		{
			blocker = node;
			verdict = node->mode == ZKL_PERMIT ? ZKL_PERMITS_DIFFER : ZKL_WAITING;
		}

		/*
		 * This node waits for the upgrading backend's shared hold, and the upgrade would wait for
		 * this node.
		 */
		if (ticket->upgrades != NULL && !shared && verdict != ZKL_UPGRADE_DEADLOCK &&
			node->sequence >= ticket->upgrades->ticket->place.sequence)
		{
			blocker = node;
			verdict = ZKL_UPGRADE_DEADLOCK;
		}
		if (ticket->upgrades == NULL && ticket->place.remote_ahead > 1)
			break;
	}
	zkl_blocker_set(step, ticket, blocker, verdict, listing->as_of);
}

static void
place_permit(ZklStep *step, const Listing *listing, ZklTicket *ticket, int index)
{
	ZklPlace *place = &ticket->place;
	const ZklNode *differing = NULL;
	const ZklNode *unread = NULL;

	place->remote_ahead = 0;
	place->firm_ahead = 0;
	for (int i = index - 1; i >= 0; i--)
	{
		const ZklNode *node = &listing->queue[i];

		if (!is_rival(listing, node))
			continue;
		place->remote_ahead++;
		if (node->permits != ticket->permits)
			differing = differing ? differing : node;
		else if (node->sequence >= place->firm_below && node->session != place->silent_session)
			unread = node;
		else if (listing->as_of >= ticket->probe_call)
			place->firm_ahead++;
	}
	zkl_blocker_set(step, ticket, differing ? differing : unread,
					differing ? ZKL_PERMITS_DIFFER : ZKL_WAITING, listing->as_of);
}

static void
place(ZklStep *step, const Listing *listing, ZklTicket *ticket, int index)
{
	ZklPlace *place = &ticket->place;
	bool is_clear = place->placed && place->remote_ahead == 0;

	place->state = ZKL_TICKET_QUEUED;
	place->sequence = listing->queue[index].sequence;
	place->placed = true;
	place->unlisted = false;
	place->listed_as_of = listing->as_of;
	if (is_clear || zkl_list_is_empty(&ticket->waiters))
		return;
	if (ticket->mode == ZKL_PERMIT)
		place_permit(step, listing, ticket, index);
	else
		place_lock(step, listing, ticket, index);
}

/*
 * The listing and this search both go from back to front, so the first ticket tried is usually the
 * right one.
 */
static ZklTicket *
find_ticket(ZklLock *lock, ZklLink *after, uint64_t serial)
{
	ZklLink *link = after;

	do
	{
		link = link->prev;
		if (link != &lock->tickets && ((ZklTicket *) link)->serial == serial)
			return (ZklTicket *) link;
	} while (link != after);
	return NULL;
}

/*
 * Deletes a node of our session that belongs to no ticket. Nothing else would remove it, and every
 * contender waits for it. The reply triggers another listing, to find the next stray.
 */
static void
delete_stray(ZklStep *step, ZklSession *session, ZklLock *lock, const ZklNode *node)
{
	ZklLockOp op = zkl_lock_op(step, ZKL_VERB_DELETE, lock, NULL);

	zkl_lock_op_set_node(&op, node->name);
	zkl_outbox_send(step, session, op);
}

void
zkl_listing_apply(ZklStep *step, ZklSession *session, ZklLock *lock, const ZklNode *queue,
				  int queue_len, uint64_t as_of)
{
	Listing listing = {.queue = queue, .session = step->table->session, .as_of = as_of};
	ZklLink *cursor = &lock->tickets;
	const ZklNode *stray = NULL;
	bool followed = false;
	bool probed = false;

	for (int i = queue_len - 1; i >= 0; i--)
	{
		const ZklNode *node = &queue[i];
		ZklTicket *ticket =
			is_ours(&listing, node) ? find_ticket(lock, cursor, node->serial) : NULL;

		if (ticket != NULL && ticket->place.state != ZKL_TICKET_NEW)
		{
			cursor = &ticket->link;
			ticket->place.found = true;
			ticket->place.sealed |= followed && ZKL_OBEYS(ZKL_RULE_SEAL);
			ticket->place.probed |= probed;
			place(step, &listing, ticket, i);
		}
		else if (is_ours(&listing, node))
			stray = node;
		else
		{
			followed = true;
			probed |= node->probes;
		}
	}

	/*
	 * A ticket missing from the listing has no node. Tickets that are CREATING are exempt: replies
	 * come in order, so their creates were sent after this listing.
	 */
	ZKL_EACH_BACKWARDS(ZklTicket, ticket, &lock->tickets)
	{
		bool found = ticket->place.found;

		ticket->place.found = false;
		if (!found &&
			(ticket->place.state == ZKL_TICKET_QUEUED || ticket->place.state == ZKL_TICKET_UNSURE))
		{
			zkl_blocker_unwatch(step, session, ticket);
			zkl_ticket_lose_node(step, ticket);
		}
	}
	if (stray != NULL && !zkl_outbox_is_full(session))
		delete_stray(step, session, lock, stray);
}

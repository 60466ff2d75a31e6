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
	int queue_len;
	int permits;			/* the number that all nodes agree on, or -1 */
	int rivals_ahead;		/* of the node that is being applied */
	bool has_other_session; /* some node is another session's */
} Listing;

/* The other sessions' nodes behind some point in the queue. */
typedef struct Behind
{
	bool has_any;
	bool has_unshared;
	bool has_probe;
	bool has_unshared_probe;
} Behind;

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

	/* A plain waiter needs only the count. Without this, a long queue would cost its square. */
	if (ticket->tries == 0 && listing->permits == ticket->permits)
	{
		place->remote_ahead = listing->rivals_ahead;
		zkl_blocker_set(step, ticket, NULL, ZKL_WAITING, listing->as_of);
		return;
	}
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
	place->placed_us = place->placed ? place->placed_us : step->now_us;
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

static Listing
summarize(ZklStep *step, ZklLock *lock, const ZklNode *queue, int queue_len, uint64_t as_of)
{
	Listing listing = {
		.queue = queue, .queue_len = queue_len, .session = step->table->session, .as_of = as_of};
	bool has_foreign = false;

	for (const ZklNode *node = queue; node < queue + queue_len; node++)
	{
		listing.permits = node == queue || node->permits == listing.permits ? node->permits : -1;
		listing.rivals_ahead += is_rival(&listing, node);
		listing.has_other_session |= !is_ours(&listing, node);
		has_foreign |= node->foreign;
	}
	if (has_foreign)
		zkl_recent_note_foreign(step, lock);
	return listing;
}

/*
 * Seals the ticket if a rival is behind it. A shared node is no rival to a shared ticket, and a
 * permit has none while there are permits for all.
 */
static void
look_behind(const Listing *listing, const Behind *behind, ZklTicket *ticket, int index)
{
	ZklPlace *place = &ticket->place;
	bool is_shared = ticket->mode == ZKL_SHARED;
	bool has_rival = is_shared ? behind->has_unshared : behind->has_any;

	if (ticket->mode == ZKL_PERMIT && listing->permits == ticket->permits &&
		listing->queue_len <= ticket->permits &&
		listing->queue[listing->queue_len - 1].sequence < ZKL_SEQUENCE_LIMIT)
		return;
	place->has_rival_behind |= has_rival;
	place->probed |= is_shared ? behind->has_unshared_probe : behind->has_probe;
	if (has_rival || (ticket->mode == ZKL_PERMIT && index < listing->queue_len - 1))
		place->sealed |= ZKL_OBEYS(ZKL_RULE_SEAL);
}

/* A node whose number is past the limit waits for an empty directory, whatever its mode. */
static void
add_behind(Behind *behind, const ZklNode *node)
{
	behind->has_any = true;
	behind->has_unshared |= node->mode != ZKL_SHARED || node->sequence >= ZKL_SEQUENCE_LIMIT;
	behind->has_probe |= node->probes;
	behind->has_unshared_probe |= node->probes && node->mode != ZKL_SHARED;
}

bool
zkl_listing_apply(ZklStep *step, ZklSession *session, ZklLock *lock, const ZklNode *queue,
				  int queue_len, uint64_t as_of)
{
	Listing listing = summarize(step, lock, queue, queue_len, as_of);
	ZklLink *cursor = &lock->tickets;
	const ZklNode *stray = NULL;
	Behind behind = {0};

	for (int i = queue_len - 1; i >= 0; i--)
	{
		const ZklNode *node = &queue[i];
		ZklTicket *ticket =
			is_ours(&listing, node) ? find_ticket(lock, cursor, node->serial) : NULL;

		listing.rivals_ahead -= is_rival(&listing, node);
		if (ticket != NULL && ticket->place.state != ZKL_TICKET_NEW)
		{
			cursor = &ticket->link;
			ticket->place.found = true;
			look_behind(&listing, &behind, ticket, i);
			place(step, &listing, ticket, i);
		}
		else if (is_ours(&listing, node))
			stray = node;
		else
			add_behind(&behind, node);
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
	return listing.has_other_session;
}

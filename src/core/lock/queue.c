/*
 * queue.c
 *	  Walks a lock's local tickets in queue order, and grants or refuses what it can.
 *
 * Nodes ahead of a ticket can disappear but never appear, so the other sessions' nodes in a listing
 * remain a safe upper bound. Our own tickets are judged by their state in the table. A hand-over
 * between two of them, like a hand-over within one, needs neither the worker nor ZooKeeper.
 */
#include "core/lock/queue.h"
#include "core/lock/joining.h"
#include "core/lock/lifetime.h"
#include "core/lock/rest.h"
#include "core/lock/ticket.h"
#include "core/lock/timer_heap.h"

/* How long a try waits for a directory to be made anew. */
#define RENEWAL_PATIENCE_US ZKL_SECOND

/* How long a try waits for a soft ticket ahead of it to go or turn firm. */
#define SILENCE_US ZKL_SECOND

/* How long a deferred try may have its place: a try behind it must not take that for silence. */
#define DEFERRAL_US (SILENCE_US / 2)

/* What this instance has ahead of a point in the queue. */
typedef struct Ahead
{
	int tickets;
	bool all_shared;
	bool awaits_exclusive; /* an exclusive request that is not a try is ahead */
	int permits;		   /* of those tickets; -1 if they differ */
	const ZklTicket *nearest;
	int witnesses; /* holders and waiters that are not tries */
	int exclusive_witnesses;
	int witness_permits; /* -1 if they differ */
} Ahead;

static int
common_permits(int count, int permits, const ZklTicket *ticket)
{
	return count == 0 || permits == ticket->permits ? ticket->permits : -1;
}

bool
zkl_queue_is_parked(const ZklTicket *ticket)
{
	const ZklTicket *before = zkl_ticket_before(ticket);

	return ticket->place.state == ZKL_TICKET_NEW && !ticket->dead && !ticket->is_upgrade &&
		   zkl_list_is_empty(&ticket->holders) && before != NULL &&
		   before->place.state != ZKL_TICKET_NEW && !before->place.sealed &&
		   zkl_ticket_suits(before, ticket->mode, ticket->permits) &&
		   (ticket->tries == 0 || zkl_ticket_mixes_with(before, true)) &&
		   (ticket->tries == ticket->request_count || zkl_ticket_mixes_with(before, false));
}

/* Ends the deferred tries whose time is up. Returns when to check again. */
static int64_t
limit_deferrals(ZklStep *step, ZklTicket *ticket)
{
	int64_t due_us = ZKL_NEVER;

	if (ticket->tries == 0 || !ticket->place.placed)
		return ZKL_NEVER;
	ZKL_EACH(ZklRequest, request, &ticket->waiters)
	{
		int64_t ends_us = zkl_later(request->since_us, ticket->place.placed_us) + DEFERRAL_US;

		if (request->is_deferred && ends_us <= step->now_us)
			zkl_ticket_fail(step, request, ZKL_ASK_AGAIN);
		else if (request->is_deferred)
			due_us = zkl_earlier(due_us, ends_us);
	}
	return due_us;
}

/* Merges and retires tickets. Returns whether any ticket has a holder that has lost the lock. */
static bool
tidy(ZklStep *step, ZklLock *lock)
{
	bool has_lost_holder = false;

	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (zkl_queue_is_parked(ticket) && zkl_ticket_is_open(zkl_ticket_before(ticket)))
		{
			zkl_ticket_merge(step, zkl_ticket_before(ticket), ticket);
			zkl_ticket_lose_node(step, ticket);
			continue;
		}
		if (!ticket->dead && ticket->request_count == 0 &&
			zkl_ticket_lingers_until(step, ticket) <= step->now_us)
			zkl_ticket_kill(step, ticket);
		zkl_ticket_share_if_followed(step, ticket);
		if (ticket->place.first_grant_us == 0 && !zkl_list_is_empty(&ticket->holders))
			has_lost_holder = true;
	}
	return has_lost_holder;
}

static bool
is_at_head(const ZklTicket *ticket, const Ahead *ahead)
{
	const ZklPlace *place = &ticket->place;

	if (!place->placed || place->abandoned)
		return false;
	switch (ticket->mode)
	{
		case ZKL_SHARED:
			return place->remote_ahead == 0 && ahead->all_shared;
		case ZKL_PERMIT:
			return place->blocker.verdict == ZKL_WAITING &&
				   (ahead->tickets == 0 || ahead->permits == ticket->permits) &&
				   place->remote_ahead + ahead->tickets < ticket->permits;
		case ZKL_EXCLUSIVE:
			break;
	}
	if (ticket->upgrades != NULL && ahead->tickets == 1)
		return place->remote_ahead == 0 && ahead->nearest == ticket->upgrades->ticket &&
			   (ahead->nearest->request_count == 1 || !ZKL_OBEYS(ZKL_RULE_UPGRADE));
	return place->remote_ahead == 0 && ahead->tickets == 0;
}

/*
 * The ticket's turn has come, but its sequence number is past the limit, where numbers may repeat.
 * The ticket must start over in a new directory.
 */
static void
abandon(ZklStep *step, ZklTicket *ticket)
{
	ticket->place.abandoned = true;
	ticket->place.sealed = true;
	ticket->lock->renewing = true;
	zkl_timer_add_now(step, ticket->lock);
}

static bool
may_serve_next(const ZklTicket *ticket)
{
	const ZklRequest *next = (const ZklRequest *) ticket->waiters.next;
	const ZklRequest *holder = (const ZklRequest *) ticket->holders.next;

	return !zkl_list_is_empty(&ticket->waiters) &&
		   !(next->is_deferred && ZKL_OBEYS(ZKL_RULE_DEFER)) &&
		   (zkl_list_is_empty(&ticket->holders) ||
			(next->mode == ZKL_SHARED && holder->mode == ZKL_SHARED));
}

static void
serve(ZklStep *step, ZklTicket *ticket)
{
	while (may_serve_next(ticket))
	{
		uint32_t epoch = zkl_lease_grant_epoch(&step->table->lease, step->now_us);

		if (zkl_ticket_is_exhausted(ticket))
		{
			abandon(step, ticket);
			return;
		}
		if (epoch == ZKL_NO_EPOCH)
		{
			step->wake_worker |= zkl_list_is_empty(&step->table->stalled);
			zkl_list_append(&step->table->stalled, &ticket->lock->stalled);
			return;
		}
		zkl_ticket_grant(step, (ZklRequest *) ticket->waiters.next, epoch);
	}
}

static bool
is_refuted(const ZklTicket *ticket, const ZklRequest *request, const Ahead *ahead)
{
	if (request->mode == ZKL_SHARED)
		return ahead->exclusive_witnesses > 0;

	/* One of the witnesses against an upgrade is its own shared hold. */
	return ahead->witnesses + ticket->place.firm_ahead - (ticket->upgrades != NULL) >=
		   ticket->permits;
}

/*
 * Refuses the listed tries that have enough witnesses against them, and counts the requests that
 * are not tries as witnesses against later ones.
 */
static void
judge_tries(ZklStep *step, ZklTicket *ticket, ZklLink *requests, Ahead *ahead)
{
	ZKL_EACH(ZklRequest, request, requests)
	{
		if (!request->is_try)
		{
			ahead->witness_permits =
				common_permits(ahead->witnesses, ahead->witness_permits, ticket);
			ahead->witnesses++;
			ahead->exclusive_witnesses += request->mode != ZKL_SHARED;
		}
		else if (ahead->witnesses > 0 && ahead->witness_permits != ticket->permits)
			zkl_ticket_fail(step, request, ZKL_PERMITS_DIFFER);
		else if (is_refuted(ticket, request, ahead))
			zkl_ticket_fail(step, request,
							ticket->place.silent_session ? ZKL_REFUSED_BY_SILENCE : ZKL_REFUSED);
	}
}

static void
count_ahead(Ahead *ahead, const ZklTicket *ticket)
{
	ahead->all_shared &= ticket->mode == ZKL_SHARED || (zkl_ticket_flags(ticket) & ZKL_FLAG_SHARED);
	ahead->awaits_exclusive |= ticket->exclusives > ticket->tries;
	ahead->permits = common_permits(ahead->tickets, ahead->permits, ticket);
	ahead->nearest = ticket;
	ahead->tickets++;
}

/*
 * A directory can be made anew only once every holder has left. A try must not wait that long, and
 * an upgrade would wait for its own shared hold, so both fail. Returns when to check again.
 */
static int64_t
limit_renewal_wait(ZklStep *step, ZklTicket *ticket)
{
	int64_t due_us = ZKL_NEVER;

	if (!zkl_ticket_is_exhausted(ticket) &&
		!(ticket->lock->renewing && ticket->place.state == ZKL_TICKET_NEW))
		return ZKL_NEVER;
	ZKL_EACH(ZklRequest, request, &ticket->waiters)
	{
		bool is_late = request->since_us + RENEWAL_PATIENCE_US <= step->now_us;

		if (ticket->is_upgrade || (request->is_try && is_late && ticket->lock->renewing))
			zkl_ticket_fail(step, request, ZKL_COUNTER_EXHAUSTED);
		else if (request->is_try && !is_late)
			due_us = zkl_earlier(due_us, request->since_us + RENEWAL_PATIENCE_US);
	}
	return due_us;
}

/*
 * Once a try has waited SILENCE_US behind a soft node, asks for the write and the read that decide
 * whether the node's instance is silent. Returns when to check again.
 */
static int64_t
check_silence_timer(ZklStep *step, ZklTicket *ticket)
{
	ZklBlocker *blocker = &ticket->place.blocker;

	if (ticket->tries == 0 || blocker->soft_since_us == 0 || blocker->silence_call != 0)
		return ZKL_NEVER;
	if (step->now_us < blocker->soft_since_us + SILENCE_US)
		return blocker->soft_since_us + SILENCE_US;
	blocker->silence_call = step->table->next_call;
	zkl_timer_add_now(step, ticket->lock);
	return ZKL_NEVER;
}

static int64_t
check_watch_timer(ZklStep *step, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;

	if (place->watch_at_us == 0 || place->wants_watch || ticket->request_count == ticket->tries)
		return ZKL_NEVER;
	if (step->now_us < place->watch_at_us)
		return place->watch_at_us;
	place->wants_watch = true;
	zkl_timer_add_now(step, ticket->lock);
	return ZKL_NEVER;
}

/* Turns the ticket firm if that is due. Returns when time next changes something for it. */
static int64_t
check_timers(ZklStep *step, ZklTicket *ticket)
{
	if (ticket->dead)
		return ticket->delete_by_us > step->now_us ? ticket->delete_by_us : ZKL_NEVER;
	if (ticket->request_count == 0)
		return zkl_ticket_lingers_until(step, ticket);
	if (zkl_ticket_turns_firm_at(ticket) <= step->now_us)
	{
		ticket->place.firm = true;
		zkl_timer_add_now(step, ticket->lock);
	}
	return zkl_earlier(
		zkl_ticket_turns_firm_at(ticket),
		zkl_earlier(check_watch_timer(step, ticket), check_silence_timer(step, ticket)));
}

void
zkl_queue_advance(ZklStep *step, ZklLock *lock)
{
	bool may_grant = !tidy(step, lock);
	Ahead ahead = {.all_shared = true};
	int64_t due_us = lock->paused_until_us > step->now_us ? lock->paused_until_us : ZKL_NEVER;

	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		due_us = zkl_earlier(due_us, limit_deferrals(step, ticket));
		if (may_grant && !ticket->dead && is_at_head(ticket, &ahead))
			serve(step, ticket);

		/*
		 * An exclusive request ahead waits for this backend's shared hold, and the upgrade would
		 * wait for that request.
		 */
		if (ticket->upgrades != NULL && ticket->tries == 0 && ahead.awaits_exclusive)
			zkl_ticket_fail(step, (ZklRequest *) ticket->waiters.next, ZKL_UPGRADE_DEADLOCK);
		if (lock->tries > 0)
		{
			judge_tries(step, ticket, &ticket->holders, &ahead);
			judge_tries(step, ticket, &ticket->waiters, &ahead);
		}
		due_us = zkl_earlier(due_us, limit_renewal_wait(step, ticket));
		due_us = zkl_earlier(due_us, check_timers(step, ticket));
		if (!ticket->dead)
			count_ahead(&ahead, ticket);
		else if (ticket->place.state == ZKL_TICKET_NEW)
			zkl_ticket_lose_node(step, ticket);
	}
	zkl_timer_add(step, lock, due_us);
	zkl_rest_review(step, lock);
}

void
zkl_queue_fail(ZklStep *step, ZklLock *lock, ZklOutcome outcome)
{
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		zkl_ticket_move_tokens(step, ticket, ZKL_TOKEN_WANTED, ZKL_TOKEN_FAILED, 0);
		ZKL_EACH(ZklRequest, request, &ticket->waiters)
		{
			zkl_ticket_fail(step, request, outcome);
		}
	}
}

/*
 * ticket.c
 *	  Maintains one ticket's requests, counts and lifetime.
 */
#include <string.h>

#include "core/lock/joining.h"
#include "core/lock/lifetime.h"
#include "core/lock/timer_heap.h"

/* How long a delete may be delayed to share a batch, if nobody is known to be waiting for it. */
#define RIDE_US (2 * ZKL_MS)

/*
 * The length of a slash and the longest node name in practice: with permits and a 12-digit serial.
 */
#define NODE_BYTES 53

int
zkl_ticket_path_bytes(const ZklTable *table, int directory_len)
{
	return table->chroot_len + directory_len + NODE_BYTES;
}

ZklTicket *
zkl_ticket_add(ZklTable *table, ZklLock *lock, ZklMode mode, int permits)
{
	ZklTicket *ticket = zkl_pool_take(&table->ticket_pool);

	*ticket = (ZklTicket){.lock = lock,
						  .serial = table->next_id++,
						  .mode = mode,
						  .permits = permits,
						  .path_bytes = zkl_ticket_path_bytes(table, lock->directory_len)};
	zkl_list_init(&ticket->link);
	zkl_list_init(&ticket->idle);
	zkl_list_init(&ticket->holders);
	zkl_list_init(&ticket->waiters);
	zkl_list_append(&lock->tickets, &ticket->link);
	table->path_bytes += ticket->path_bytes;
	return ticket;
}

ZklNode
zkl_ticket_node(const ZklTable *table, const ZklTicket *ticket)
{
	return (ZklNode){.sequence = ticket->place.sequence,
					 .session = table->session,
					 .serial = ticket->serial,
					 .permits = ticket->permits,
					 .mode = ticket->mode,
					 .probes = ticket->probes};
}

static void
await_write(ZklAwaitedWrite *awaited, ZklOwner *owner)
{
	ZKL_CHECK(awaited->owner == NULL);
	*awaited = (ZklAwaitedWrite){.owner = owner, .round = owner->confirmation_round};
	owner->unconfirmed++;
}

static void
confirm_write(ZklStep *step, ZklAwaitedWrite *awaited)
{
	ZklOwner *owner = awaited->owner;

	if (owner != NULL && owner->confirmation_round == awaited->round && --owner->unconfirmed == 0)
		step->wake(step, owner);
	awaited->owner = NULL;
}

/* Adds a request to its ticket's counts, or with a sign of -1 takes it out of them. */
static void
count(ZklStep *step, const ZklRequest *request, int sign)
{
	ZklTicket *ticket = request->ticket;

	if (ticket->request_count == (sign > 0 ? 0 : 1))
		step->table->busy_path_bytes += sign * ticket->path_bytes;
	if (sign > 0 && !request->is_try && ticket->request_count == ticket->tries)
		ticket->busy_since_us = step->now_us;
	ticket->request_count += sign;
	ticket->exclusives += sign * (request->mode == ZKL_EXCLUSIVE);
	ticket->tokens_wanted += sign * (request->token_state == ZKL_TOKEN_WANTED);
	ticket->tries += sign * request->is_try;
	ticket->lock->tries += sign * request->is_try;
	if (sign > 0 && request->began_call > ticket->probe_call)
	{
		ticket->probe_call = request->began_call;
		ticket->place.firm_ahead = 0;
	}
}

static void
set_idle(ZklTable *table, ZklTicket *ticket, bool is_idle)
{
	int sign = is_idle - zkl_list_is_linked(&ticket->idle);

	table->idle_count += sign;
	if (is_idle || ZKL_OBEYS(ZKL_RULE_IDLE_COUNTS))
		table->idle_path_bytes += sign * ticket->path_bytes;
	if (is_idle)
		zkl_list_append(&table->idle, &ticket->idle);
	else
		zkl_list_remove(&ticket->idle);
}

void
zkl_ticket_join(ZklStep *step, ZklTicket *ticket, ZklRequest *request)
{
	ZKL_CHECK(!ticket->dead);
	if (ticket->place.first_grant_us != 0 && !ticket->place.sealed)
		zkl_recent_note_reuse(step, ticket);
	set_idle(step->table, ticket, false);
	request->ticket = ticket;
	zkl_list_append(&ticket->waiters, &request->link);
	count(step, request, 1);
}

void
zkl_ticket_merge(ZklStep *step, ZklTicket *into, ZklTicket *from)
{
	ZKL_EACH(ZklRequest, request, &from->waiters)
	{
		count(step, request, -1);
		zkl_ticket_join(step, into, request);
	}
	from->dead = true;
}

void
zkl_ticket_set_try(ZklStep *step, ZklRequest *request, bool is_try)
{
	count(step, request, -1);
	request->is_try = is_try;
	count(step, request, 1);
}

void
zkl_ticket_grant(ZklStep *step, ZklRequest *request, uint32_t epoch)
{
	ZklTicket *ticket = request->ticket;

	if (request->is_try)
		zkl_ticket_set_try(step, request, false);
	zkl_list_append(&ticket->holders, &request->link);
	request->is_first_grant = ticket->place.first_grant_us == 0;
	if (request->is_first_grant)
		ticket->place.first_grant_us = step->now_us;
	ticket->upgrades = NULL;
	if (request->owner->held++ == 0)
		request->owner->epoch = epoch;
	request->since_us = step->now_us;
	request->outcome = ZKL_GRANTED;
	step->wake(step, request->owner);
}

int
zkl_ticket_flags(const ZklTicket *ticket)
{
	bool shared =
		ticket->place.downgraded && (ticket->exclusives == 0 || !ZKL_OBEYS(ZKL_RULE_DOWNGRADE));

	return (ticket->place.firm ? ZKL_FLAG_FIRM : 0) | (shared ? ZKL_FLAG_SHARED : 0);
}

/* The last exclusive request has left a downgraded ticket, which must now say "shared". */
static void
announce_downgrade(ZklStep *step, ZklTicket *ticket, ZklOwner *owner)
{
	if (ticket->place.firm && ZKL_OBEYS(ZKL_RULE_AWAIT_DELETE))
		await_write(&ticket->awaits_downgrade, owner);
	zkl_timer_add_now(step, ticket->lock);
}

void
zkl_ticket_downgrade(ZklStep *step, ZklRequest *request)
{
	ZklTicket *ticket = request->ticket;

	request->mode = ZKL_SHARED;
	ticket->exclusives--;
	if (ticket->place.first_grant_us == 0)
		return; /* the hold is lost already */
	if (ticket->place.kept && !ticket->place.sealed && !ticket->place.firm)
		return; /* zkl_ticket_share_if_followed does the rest, if ever it is needed */
	ticket->place.downgraded = true;
	ticket->place.sealed = true;
	if (ticket->exclusives == 0)
		announce_downgrade(step, ticket, request->owner);
}

void
zkl_ticket_share_if_followed(ZklStep *step, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;

	if (ticket->mode != ZKL_EXCLUSIVE || ticket->exclusives == ticket->request_count ||
		place->downgraded || place->first_grant_us == 0 || (place->kept && !place->sealed))
		return;
	if (!ZKL_OBEYS(place->probed ? ZKL_RULE_SHARE_WITH_TRIES : ZKL_RULE_SHARE))
		return;
	place->downgraded = true;
	place->sealed = true;
	zkl_timer_add_now(step, ticket->lock);
}

void
zkl_ticket_written(ZklStep *step, ZklTicket *ticket, int flags)
{
	ticket->place.written_flags = flags;
	if (flags & ZKL_FLAG_SHARED)
		confirm_write(step, &ticket->awaits_downgrade);
}

static void
fall_idle(ZklStep *step, ZklTicket *ticket, const ZklRequest *last)
{
	bool must_wait = ticket->place.firm ? ZKL_OBEYS(ZKL_RULE_AWAIT_DELETE) : last->linger_us == 0;

	ticket->idle_since_us = step->now_us;
	ticket->linger_us = last->linger_us;
	ticket->overtakes = last->overtakes;
	ticket->upgrades = NULL;
	if (must_wait && ticket->place.state == ZKL_TICKET_QUEUED)
		await_write(&ticket->awaits_delete, last->owner);
	if (zkl_ticket_lingers_until(step, ticket) <= step->now_us)
		zkl_ticket_kill(step, ticket);
	else
		set_idle(step->table, ticket, true);
}

void
zkl_ticket_leave(ZklStep *step, ZklRequest *request)
{
	ZklTicket *ticket = request->ticket;
	ZklOwner *owner = request->owner;

	count(step, request, -1);
	zkl_list_remove(&request->link);
	request->ticket = NULL;
	if (request->outcome == ZKL_GRANTED)
	{
		if (owner->vanished == ticket->lock && ticket->place.first_grant_us == 0)
			owner->vanished = NULL;
		if (--owner->held == 0)
			owner->epoch = ZKL_NO_EPOCH;
		if (ticket->place.state == ZKL_TICKET_NEW)
			zkl_timer_add_now(step, ticket->lock); /* the lost hold was delaying a new create */
	}
	if (ticket->request_count == 0)
		fall_idle(step, ticket, request);
	else if (ticket->place.downgraded && request->mode == ZKL_EXCLUSIVE && ticket->exclusives == 0)
		announce_downgrade(step, ticket, owner);
}

void
zkl_ticket_fail(ZklStep *step, ZklRequest *request, ZklOutcome outcome)
{
	zkl_ticket_leave(step, request);
	request->outcome = outcome;
	step->wake(step, request->owner);
}

void
zkl_ticket_move_tokens(ZklStep *step, ZklTicket *ticket, ZklTokenState from, ZklTokenState to,
					   int64_t token)
{
	ZKL_EACH(ZklRequest, request, &ticket->holders)
	{
		if (request->token_state != from)
			continue;
		ticket->tokens_wanted += (to == ZKL_TOKEN_WANTED) - (from == ZKL_TOKEN_WANTED);
		request->token = token;
		request->token_state = to;
		if (to == ZKL_TOKEN_KNOWN || to == ZKL_TOKEN_FAILED)
			step->wake(step, request->owner);
	}
}

void
zkl_ticket_kill(ZklStep *step, ZklTicket *ticket)
{
	const ZklPlace *place = &ticket->place;
	bool is_unawaited =
		place->unlisted || (zkl_ticket_is_open(ticket) && place->first_grant_us != 0);
	bool rides = is_unawaited && ticket->awaits_delete.owner == NULL;

	ZKL_CHECK(ticket->request_count == 0);
	if (place->state == ZKL_TICKET_QUEUED)
		zkl_recent_note_end(step, ticket);
	set_idle(step->table, ticket, false);
	ticket->dead = true;
	ticket->place.sealed = true;
	ticket->delete_by_us = step->now_us + (rides ? zkl_earlier(RIDE_US, ticket->linger_us) : 0);
	if (rides)
		zkl_list_append(&step->table->riding, &ticket->lock->riding);
	else if (ticket->place.state != ZKL_TICKET_NEW)
		zkl_timer_add_urgent(step, ticket->lock);

	/* A ticket without a node has nothing to send, but a ticket behind it may have. */
	if (ticket->place.state != ZKL_TICKET_NEW || ticket->link.next != &ticket->lock->tickets)
		zkl_timer_add(step, ticket->lock, ticket->delete_by_us);
}

/*
 * Moves a ticket that starts over behind the tickets that have nodes, since the list must stay in
 * the order that ZooKeeper's queue will have.
 */
static void
go_behind_nodes(ZklTicket *ticket)
{
	ZklLink *next = ticket->link.next;

	while (next != &ticket->lock->tickets && ((ZklTicket *) next)->place.state != ZKL_TICKET_NEW)
		next = next->next;
	zkl_list_append(next, &ticket->link);
}

void
zkl_ticket_lose_node(ZklStep *step, ZklTicket *ticket)
{
	ZklTable *table = step->table;

	/*
	 * Shared requests leave an exclusive ticket that starts over. On it, they would wait needlessly
	 * for other shared holders.
	 */
	ZKL_EACH(ZklRequest, request, &ticket->waiters)
	{
		if (request->mode != ticket->mode)
			zkl_ticket_fail(step, request, ZKL_ASK_AGAIN);
	}
	confirm_write(step, &ticket->awaits_downgrade);
	confirm_write(step, &ticket->awaits_delete);
	if (ticket->request_count == 0)
	{
		set_idle(table, ticket, false);
		ticket->serial = 0;
		table->path_bytes -= ticket->path_bytes;
		zkl_list_remove(&ticket->link);
		zkl_pool_give(&table->ticket_pool, ticket);
		return;
	}
	ZKL_EACH(ZklRequest, request, &ticket->holders)
	{
		/*
		 * An owner remembers only one vanished lock. With a second, mark its epoch lost, so that
		 * releasing one lock cannot hide the loss of the other.
		 */
		if (request->owner->vanished != NULL)
			request->owner->epoch = ZKL_LOST_EPOCH;
		request->owner->vanished = ticket->lock;
		step->wake_watchdog = true;
	}

	/* A node with the old serial may still appear, and must then be recognized as a stray. */
	ticket->serial = table->next_id++;
	memset(&ticket->place, 0, sizeof(ticket->place));
	go_behind_nodes(ticket);
	zkl_timer_add_now(step, ticket->lock);
}

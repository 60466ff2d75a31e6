/*
 * session.c
 *	  Brings the table in line with a new connection, a lost one, a lost session or a watch event.
 */
#include <string.h>

#include "core/lock/lifetime.h"
#include "core/lock/queue.h"
#include "core/lock/ticket.h"
#include "core/lock/timer_heap.h"
#include "core/session/blocker.h"

/*
 * A server counts as dead after an eighth of the session timeout without a reply. That wait is
 * raised to a second or three round trips, whichever is longer, but not beyond a quarter of the
 * timeout.
 */
#define STALL_DIVISOR 8
#define STALL_FLOOR_US ZKL_SECOND
#define STALL_ROUND_TRIPS 3

void
zkl_session_connected(ZklStep *step, ZklSession *session, uint64_t id, int64_t timeout_us,
					  int64_t handshake_us)
{
	ZklTable *table = step->table;

	ZKL_CHECK(session->phase == ZKL_SESSION_DOWN);
	if (id != table->session)
		zkl_session_ended(step);
	table->session = id;
	zkl_lease_grant_timeout(&table->lease, timeout_us, handshake_us);
	zkl_proof_init(&session->proof, handshake_us);
	session->phase =
		ZKL_OBEYS(ZKL_RULE_WRITE_BEFORE_LISTING) ? ZKL_SESSION_PROVING : ZKL_SESSION_READY;
}

/*
 * The upper half of a zxid counts an ensemble's elections, so it is zero on a standalone server.
 * Reading /zookeeper/config would not do: it stays empty on the leader of an ensemble that grew
 * from one server.
 */
void
zkl_session_note_zxid(ZklSession *session, int64_t zxid)
{
	session->standalone = zxid >> 32 == 0;
}

/*
 * The watches were lost with the connection. Another session may now queue behind the ticket
 * unseen, so the ticket is sealed.
 */
static void
disconnect_ticket(ZklStep *step, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;

	zkl_ticket_move_tokens(step, ticket, ZKL_TOKEN_WRITING, ZKL_TOKEN_WANTED, 0);
	if (place->state == ZKL_TICKET_NEW)
		return;
	if (place->state == ZKL_TICKET_CREATING)
		place->state = ZKL_TICKET_UNSURE;
	place->sealed = true;
	place->watches_itself = false;
	place->writing = false;
	place->deleting = false;
	place->blocker.watched = false;
	place->blocker.reading = false;

	/* Time spent without a connection says nothing about the other instance. */
	place->blocker.soft_since_us = 0;
	place->blocker.silence_call = 0;
	ticket->lock->directory = ZKL_DIRECTORY_PRESENT;
}

void
zkl_session_disconnected(ZklStep *step, ZklSession *session)
{
	memset(session, 0, offsetof(ZklSession, batch));
	session->ops_replied = session->ops_planned;
	session->calls_replied = session->calls_sent = session->calls_planned;
	step->table->connected = false;
	ZKL_EACH(ZklLock, lock, &step->table->locks)
	{
		lock->ops = 0;
		lock->listings = 0;
		lock->watched = false;
		lock->witness = (ZklBlocker){0};
		ZKL_EACH(ZklTicket, ticket, &lock->tickets)
		{
			disconnect_ticket(step, ticket);
		}

		/*
		 * List the directory even if the lock has no ticket: a stray node of ours may appear, and
		 * the sweep skips locks that are in the table.
		 */
		if (lock->directory != ZKL_DIRECTORY_ABSENT)
		{
			lock->directory = ZKL_DIRECTORY_PRESENT;
			lock->needs_listing = true;
		}
		zkl_timer_add_now(step, lock);
		zkl_queue_advance(step, lock);
	}
}

void
zkl_session_ended(ZklStep *step)
{
	ZklTable *table = step->table;

	zkl_lease_end(&table->lease);
	table->lease.timeout_us = 0;
	table->session = 0;
	step->wake_watchdog = true;
	ZKL_EACH(ZklLock, lock, &table->locks)
	{
		lock->needs_listing = false;
		ZKL_EACH_BACKWARDS(ZklTicket, ticket, &lock->tickets)
		{
			if (ticket->place.state != ZKL_TICKET_NEW)
				zkl_ticket_lose_node(step, ticket);
		}
		zkl_queue_advance(step, lock);
	}
}

int64_t
zkl_session_stalls_at(const ZklTable *table, const ZklSession *session)
{
	const ZklCall *oldest = &session->calls[session->calls_replied % ZKL_RING_OPS];
	int64_t timeout_us = table->lease.timeout_us;
	int64_t floor_us =
		zkl_later(STALL_FLOOR_US, STALL_ROUND_TRIPS * zkl_proof_round_trip_us(&session->proof));

	if (session->calls_replied == session->calls_planned)
		return ZKL_NEVER;
	return zkl_later(oldest->sent_us, session->last_reply_us) +
		   zkl_later(timeout_us / STALL_DIVISOR, zkl_earlier(floor_us, timeout_us / 4));
}

/*
 * An idle ticket that has to go now has a rival. If it was kept, the directory is listed while that
 * node is still there, to learn whether it is a foreign client's.
 */
static void
take_directory_event(ZklStep *step, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;
	ZklLock *lock = ticket->lock;

	if (place->state != ZKL_TICKET_QUEUED || place->deleting)
		return;
	if (lock->directory == ZKL_DIRECTORY_PRIVATE)
		lock->directory = ZKL_DIRECTORY_PRESENT;
	if (ticket->dead)
		ticket->delete_by_us = step->now_us;
	else if (ticket->request_count == 0 && !place->sealed &&
			 zkl_ticket_lingers_until(step, ticket) <= step->now_us)
	{
		place->has_rival_behind = ticket->mode == ZKL_EXCLUSIVE;
		lock->lists_first |= place->kept && place->looks_at_rival;
	}
}

void
zkl_session_directory_event(ZklStep *step, const ZklKey *key)
{
	ZklLock *lock = zkl_table_find(step->table, key);

	if (lock == NULL)
		return;
	lock->watched = false;
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		take_directory_event(step, ticket);
	}
	zkl_timer_add_urgent(step, lock);
	zkl_queue_advance(step, lock);
}

void
zkl_session_node_event(ZklStep *step, const ZklKey *key, const char *name, bool deleted)
{
	ZklLock *lock = zkl_table_find(step->table, key);
	ZklNode node;
	bool ours;

	if (lock == NULL || !zkl_node_parse(name, &node))
		return;
	ours = !node.foreign && node.session == step->table->session;
	if (deleted && strcmp(lock->witness.name, name) == 0)
		lock->witness.exists = false;
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		bool blocks = strcmp(ticket->place.blocker.name, name) == 0;

		if (blocks)
			ticket->place.blocker.watched = false;
		if (blocks && deleted && zkl_blocker_clears_way(step, ticket))
			continue;
		if (deleted && !ticket->dead &&
			(blocks ? !zkl_list_is_empty(&ticket->waiters) : ours && node.serial == ticket->serial))
			lock->needs_listing = true;
	}
	zkl_timer_add_urgent(step, lock);
	zkl_queue_advance(step, lock);
}

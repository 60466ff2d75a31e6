/*
 * reply.c
 *	  Applies ZooKeeper's reply to the oldest outstanding call.
 */
#include "core/lock/queue.h"
#include "core/lock/ticket.h"
#include "core/lock/timer_heap.h"
#include "core/session/blocker.h"
#include "core/session/directory.h"
#include "core/session/listing.h"
#include "core/session/outbox.h"
#include "core/session/tokens.h"

#define REJECTION_PAUSE_US ZKL_SECOND
#define GATHER_US ZKL_MS

/*
 * Listings delay other calls, so the more directories a batch makes, the later they are watched.
 * This is the longest delay.
 */
#define WATCH_AFTER_MOST_US (100 * ZKL_MS)

/*
 * ZooKeeper rejected an op. A retry would not help the waiters, so they fail. Our nodes must still
 * be deleted, so work on them is retried after a pause.
 */
static void
reject(ZklStep *step, ZklLock *lock, ZklStatus status, bool will_retry)
{
	zkl_queue_fail(step, lock, status == ZKL_NO_AUTH ? ZKL_ACCESS_DENIED : ZKL_REJECTED);
	if (will_retry)
		lock->paused_until_us = step->now_us + REJECTION_PAUSE_US;
}

static void
drop_node(ZklStep *step, ZklSession *session, ZklTicket *ticket)
{
	zkl_blocker_unwatch(step, session, ticket);
	zkl_ticket_lose_node(step, ticket);
}

static void
created(ZklStep *step, ZklTicket *ticket, int64_t sequence, int64_t watch_at_us)
{
	ZklPlace *place = &ticket->place;

	place->state = ZKL_TICKET_QUEUED;
	place->sequence = sequence;
	zkl_recent_note_create(step, ticket);

	/* No node can be ahead of the ticket in a directory made by the same multi. */
	place->placed = place->made_directory;
	place->placed_us = step->now_us;
	place->watch_at_us = place->made_directory ? watch_at_us : 0;
	place->wants_watch = place->made_directory && place->kept;
	ticket->lock->needs_listing |= !place->made_directory || place->kept;
	ticket->lock->directory_is_guess = false;
}

static void
write_succeeded(ZklStep *step, ZklSession *session, const ZklLockOp *op, int64_t result,
				int64_t watch_at_us)
{
	ZklTicket *ticket = zkl_lock_op_ticket(op);

	if (op->verb == ZKL_VERB_CREATE)
	{
		/* Any ticket that we believed to be in the old directory is gone. */
		op->lock->directory = ZKL_DIRECTORY_PRIVATE;
		op->lock->needs_listing |=
			((ZklTicket *) op->lock->tickets.next)->place.state == ZKL_TICKET_QUEUED;
	}
	else if (zkl_lock_op_removes_directory(op))
		zkl_directory_removed(step, op->lock, ZKL_OK);
	else if (ticket == NULL)
		op->lock->needs_listing |= op->ticket == NULL; /* after one stray, look for the next */
	else if (op->verb == ZKL_VERB_CREATE_TICKET)
		created(step, ticket, result, watch_at_us);
	else if (op->verb == ZKL_VERB_DELETE)
		drop_node(step, session, ticket);
	else
	{
		ticket->place.writing = false;
		zkl_ticket_written(step, ticket, op->flags);
		zkl_tokens_written(step, ticket, result);
	}
}

/*
 * Reverts what planning recorded for one op of a failed multi. Every op of the multi comes here,
 * and is planned again if it is still needed.
 */
static void
write_undone(ZklStep *step, const ZklLockOp *op, ZklTicket *ticket)
{
	if (zkl_lock_op_removes_directory(op))
		op->lock->directory = ZKL_DIRECTORY_REMOVABLE;
	else if (ticket == NULL)
		return;
	else if (op->verb == ZKL_VERB_CREATE_TICKET)
	{
		ticket->place.state = ZKL_TICKET_NEW;
		ticket->place.made_directory = ticket->place.unlisted = false;
		ticket->place.sealed = false;
	}
	else if (op->verb == ZKL_VERB_DELETE)
		ticket->place.deleting = false;
	else
	{
		ticket->place.writing = false;
		zkl_ticket_move_tokens(step, ticket, ZKL_TOKEN_WRITING, ZKL_TOKEN_WANTED, 0);
	}
}

static void
write_failed(ZklStep *step, ZklSession *session, const ZklLockOp *op, ZklStatus status)
{
	ZklLock *lock = op->lock;
	ZklTicket *ticket = zkl_lock_op_ticket(op);
	bool creates = op->verb == ZKL_VERB_CREATE || op->verb == ZKL_VERB_CREATE_TICKET;

	if (zkl_lock_op_removes_directory(op))
		zkl_directory_removed(step, lock, status);
	else if (op->verb == ZKL_VERB_CREATE && status == ZKL_NODE_EXISTS)
		lock->directory = ZKL_DIRECTORY_PRESENT;
	else if (status != ZKL_NO_NODE)
		reject(step, lock, status, !creates);
	else if (op->verb == ZKL_VERB_CREATE)
		zkl_queue_fail(step, lock, ZKL_ROOT_MISSING);
	else if (op->verb == ZKL_VERB_CREATE_TICKET)
		lock->directory = ZKL_DIRECTORY_ABSENT;
	else if (ticket != NULL)
		drop_node(step, session, ticket);
}

static int
count_new_directories(ZklSession *session, const ZklCall *call)
{
	int fresh = 0;

	for (int i = 0; i < call->op_count; i++)
		fresh += zkl_session_op(session, call, i)->verb == ZKL_VERB_CREATE;
	return fresh;
}

static void
apply_success(ZklStep *step, ZklSession *session, const ZklCall *call, const ZklReply *reply)
{
	int fresh = count_new_directories(session, call);
	int64_t watch_at_us =
		step->now_us + zkl_earlier((int64_t) fresh * ZKL_WATCH_AFTER_US, WATCH_AFTER_MOST_US);

	for (int i = 0; i < call->op_count; i++)
	{
		const ZklLockOp *op = zkl_session_op(session, call, i);

		op->lock->failed_batches = 0;
		write_succeeded(step, session, op, reply->results[i], watch_at_us);
	}

	/*
	 * Backends whose directories were created in one batch tend to ask for their next locks
	 * together, so the next batch waits a moment for them. If the first went alone, the others
	 * would wait out its round trip, and the instance would pay for two writes instead of one.
	 */
	step->table->expected_tickets = fresh > 1 ? fresh : 0;
	session->gather_until_us = step->now_us + GATHER_US;
}

static void
apply_failure(ZklStep *step, ZklSession *session, const ZklCall *call, const ZklReply *reply)
{
	const ZklLockOp *failed =
		reply->failed_op >= 0 ? zkl_session_op(session, call, reply->failed_op) : NULL;
	bool was_misjudged = failed != NULL && zkl_directory_was_misjudged(failed, reply->status);

	for (int i = 0; i < call->op_count; i++)
	{
		const ZklLockOp *op = zkl_session_op(session, call, i);

		if (i == 0 || op->lock != zkl_session_op(session, call, i - 1)->lock)
			op->lock->failed_batches++;
		if (was_misjudged &&
			(zkl_lock_op_is_on_directory(op) || op->verb == ZKL_VERB_CREATE_TICKET))
			op->lock->directory_is_guess = op->lock != failed->lock;
		write_undone(step, op, zkl_lock_op_ticket(op));
	}
	if (was_misjudged)
		zkl_directory_note_guess(session, false);
	if (failed != NULL)
		write_failed(step, session, failed, reply->status);
}

static void
listed(ZklStep *step, ZklSession *session, const ZklLockOp *op, const ZklReply *reply,
	   uint64_t as_of)
{
	ZklLock *lock = op->lock;
	bool exists = reply->status == ZKL_OK;
	bool has_other_session;

	lock->listings--;
	if (!exists && reply->status != ZKL_NO_NODE)
	{
		lock->needs_listing &= !zkl_list_is_empty(&lock->tickets);
		reject(step, lock, reply->status, true);

		/* A ticket that cannot see who is behind it must neither linger nor stay soft. */
		zkl_recent_stop_keeping(lock);
		return;
	}

	/*
	 * ZooKeeper delivers an event before any reply that reflects the change, so this listing covers
	 * every event so far.
	 */
	lock->needs_listing = false;
	lock->watched = exists && (lock->watched || op->watch);
	has_other_session =
		zkl_listing_apply(step, session, lock, reply->queue, exists ? reply->queue_len : 0, as_of);
	zkl_directory_listed(session, lock, exists, has_other_session);
}

static void
apply_read(ZklStep *step, ZklSession *session, const ZklCall *call, const ZklReply *reply)
{
	const ZklLockOp *op = zkl_session_op(session, call, 0);
	uint64_t as_of = zkl_outbox_as_of(session, call);

	if (op->verb == ZKL_VERB_LIST && zkl_lock_op_is_on_directory(op))
		listed(step, session, op, reply, as_of);
	else if (op->verb == ZKL_VERB_LIST)
	{
		/* A ticket lists its own node only to watch for its deletion. */
		if (reply->status == ZKL_NO_NODE && zkl_lock_op_ticket(op) != NULL)
			drop_node(step, session, op->ticket);
	}
	else if (op->verb != ZKL_VERB_GET)
		return;
	else if (zkl_lock_op_is_on_directory(op))
		zkl_directory_inspected(step, session, op->lock, reply);
	else if (op->watch)
		zkl_blocker_reply(step, session, op, reply, as_of);
	else
		zkl_witness_reply(step, op->lock, reply, as_of);
}

/* Records a write's reply. A failed multi counts too, since it also went through the quorum. */
static void
note_write(ZklStep *step, ZklSession *session, const ZklCall *call)
{
	ZklTable *table = step->table;

	session->writes_in_flight--;
	session->last_replied_write = call->number;
	if (session->writes_replied == 0 || step->now_us - call->sent_us < session->fastest_write_us)
		session->fastest_write_us = step->now_us - call->sent_us;
	zkl_proof_note_write(&session->proof, &table->lease, call->sent_us, call->anchor_us,
						 step->now_us);

	/*
	 * After two writes, no write from an earlier connection can land, and this server has caught
	 * up.
	 */
	if (session->writes_replied < 2 && ++session->writes_replied == 2)
	{
		session->phase = ZKL_SESSION_READY;
		table->connected = true;
	}
}

void
zkl_session_reply(ZklStep *step, ZklSession *session, const ZklReply *reply)
{
	const ZklCall *call = zkl_session_oldest_call(session);

	ZKL_CHECK(session->calls_replied < session->calls_sent);
	session->last_reply_us = step->now_us;
	zkl_proof_note_reply(&session->proof, &step->table->lease, call->sent_us, step->now_us);
	if (!call->is_write)
		apply_read(step, session, call, reply);
	else
	{
		note_write(step, session, call);
		if (zkl_session_op(session, call, 0)->verb != ZKL_VERB_CHECK)
			(reply->status == ZKL_OK ? apply_success : apply_failure)(step, session, call, reply);
	}
	for (int i = 0; i < call->op_count; i++)
	{
		ZklLock *lock = zkl_session_op(session, call, i)->lock;

		if (lock == NULL)
			continue;
		lock->ops--;
		zkl_timer_add_now(step, lock);
		zkl_queue_advance(step, lock);
	}
	session->ops_replied += call->op_count;
	session->calls_replied++;
}

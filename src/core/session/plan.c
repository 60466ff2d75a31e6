/*
 * plan.c
 *	  Decides what to send to ZooKeeper.
 *
 * It works from each lock's state, never from the event that led there. Whatever was lost, refused
 * or put off is therefore simply planned again.
 */
#include "core/lock/queue.h"
#include "core/lock/rest.h"
#include "core/lock/ticket.h"
#include "core/lock/timer_heap.h"
#include "core/session/blocker.h"
#include "core/session/directory.h"
#include "core/session/outbox.h"
#include "core/session/reads.h"
#include "core/session/tokens.h"

#define MAX_WRITES_IN_FLIGHT 4

/*
 * A failed batch reports only the first op that failed. After this many failed batches in a row, a
 * lock's writes go in a batch of their own.
 */
#define RETRIES_TOGETHER 3

#define BEATS_PER_TIMEOUT 20
#define RETRIES_PER_TIMEOUT 80

typedef struct Plan
{
	ZklStep *step;
	ZklSession *session;
	ZklLink followers; /* locks whose reads go after the batch */
	int op_limit;	   /* where the current lock must stop staging */
} Plan;

static bool
may_stage(const Plan *plan, int ops)
{
	return plan->session->staged + ops <= plan->op_limit;
}

static void
plan_ticket_write(Plan *plan, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;
	ZklLockOp op;

	if (place->state != ZKL_TICKET_QUEUED || place->deleting || !may_stage(plan, 1))
		return;
	if (ticket->dead || place->abandoned)
	{
		place->deleting = true;
		zkl_outbox_stage(plan->session,
						 zkl_lock_op(plan->step, ZKL_VERB_DELETE, ticket->lock, ticket));
		if (ticket->dead && ticket->link.next == ticket->link.prev && may_stage(plan, 1))
			zkl_directory_plan_early_removal(plan->step, plan->session, ticket->lock);
	}
	else if (!place->writing &&
			 (ticket->tokens_wanted > 0 || zkl_ticket_flags(ticket) != place->written_flags))
	{
		op = zkl_lock_op(plan->step, ZKL_VERB_SET, ticket->lock, ticket);
		op.flags = zkl_ticket_flags(ticket);
		place->writing = true;
		zkl_tokens_plan(plan->step, plan->session, ticket);
		zkl_outbox_stage(plan->session, op);
	}
}

/*
 * Returns the first ticket to create. There is none while an earlier ticket's create is undecided,
 * since the nodes must be in the tickets' order.
 */
static ZklTicket *
first_to_create(ZklLock *lock)
{
	if (lock->renewing || lock->directory == ZKL_DIRECTORY_REMOVING || zkl_witness_find_tries(lock))
		return NULL;
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (ticket->place.state != ZKL_TICKET_QUEUED)
			return ticket->place.state == ZKL_TICKET_NEW && !zkl_queue_is_parked(ticket) ? ticket
																						 : NULL;
	}
	return NULL;
}

static void
plan_creates(Plan *plan, ZklLock *lock)
{
	ZklTicket *ticket = first_to_create(lock);
	bool fresh = lock->directory == ZKL_DIRECTORY_ABSENT;

	if (ticket == NULL || !zkl_list_is_empty(&ticket->holders) || !may_stage(plan, 2))
		return;
	if (zkl_directory_needs_look(plan->session, lock))
	{
		lock->needs_listing = true;
		return;
	}
	if (fresh)
		zkl_outbox_stage(plan->session, zkl_lock_op(plan->step, ZKL_VERB_CREATE, lock, NULL));
	else
		lock->directory = ZKL_DIRECTORY_PRESENT;
	lock->must_list = !fresh;
	do
	{
		ZklTicket *before = zkl_ticket_before(ticket);

		/* Whether a further permit has to wait, the listing will show. */
		if (before != NULL && (ticket->mode != ZKL_PERMIT || before->permits != ticket->permits))
			before->place.sealed = true;
		ticket->place.state = ZKL_TICKET_CREATING;
		ticket->place.made_directory = ticket->place.unlisted = fresh;
		zkl_outbox_stage(plan->session,
						 zkl_lock_op(plan->step, ZKL_VERB_CREATE_TICKET, lock, ticket));
		ticket = (ZklTicket *) ticket->link.next;
	} while (&ticket->link != &lock->tickets && zkl_list_is_empty(&ticket->holders) &&
			 may_stage(plan, 1));
}

/* Returns whether the lock's reads must follow the batch. */
static bool
plan_writes(Plan *plan, ZklLock *lock, bool riding)
{
	ZklSession *session = plan->session;
	int staged = session->staged;
	ZklTicket *tries = zkl_witness_find_tries(lock);
	bool needs_write = tries != NULL && !lock->witness.reading &&
					   zkl_outbox_needs_write(session, tries->probe_call);

	plan->op_limit = staged + ZKL_LOCK_OPS;
	zkl_directory_plan_write(plan->step, session, lock);
	plan_creates(plan, lock);

	/* A create may have sealed an idle ticket, whose delete should go with it. */
	if (session->staged > staged)
		zkl_queue_advance(plan->step, lock);
	riding |= session->staged > 0;
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		bool was_deleting = ticket->place.deleting;

		if (riding || !ticket->dead || ticket->delete_by_us <= plan->step->now_us)
			plan_ticket_write(plan, ticket);

		/* Our own delete fires the child watch. A listing sent right after sets the watch again. */
		if (ticket->place.deleting != was_deleting && !lock->must_list)
			lock->must_list = zkl_reads_want_child_watch(lock);
		needs_write |= zkl_blocker_needs_write(session, ticket);
	}
	if (riding)
		zkl_list_remove(&lock->riding);
	session->wants_write |= needs_write;
	return needs_write || session->staged > staged;
}

/*
 * Undoes plan_lock's increment of "ops", which kept the lock from being freed during planning, and
 * sets the lock's timers.
 */
static void
finish_lock(Plan *plan, ZklLock *lock)
{
	lock->must_list = false;
	zkl_timer_remove(plan->step->table, lock);
	if (!zkl_outbox_has_room(plan->session))
		zkl_timer_add_now(plan->step, lock);
	lock->ops--;
	zkl_queue_advance(plan->step, lock);
}

static void
send_batch(Plan *plan)
{
	zkl_outbox_flush(plan->step, plan->session);
	while (!zkl_list_is_empty(&plan->followers))
	{
		ZklLock *lock = ZKL_CONTAINER(ZklLock, planned, plan->followers.next);

		zkl_list_remove(&lock->planned);
		zkl_reads_plan(plan->step, plan->session, lock);
		finish_lock(plan, lock);
	}
}

static void
plan_lock(Plan *plan, ZklLock *lock, bool riding)
{
	bool alone = lock->failed_batches >= RETRIES_TOGETHER;

	zkl_timer_remove(plan->step->table, lock);
	if (zkl_list_is_linked(&lock->planned))
		return;
	lock->ops++;
	zkl_queue_advance(plan->step, lock);
	if (lock->paused_until_us > plan->step->now_us)
	{
		finish_lock(plan, lock);
		return;
	}
	if (lock->lists_first)
	{
		lock->lists_first = false;
		lock->listings++;
		zkl_outbox_send(plan->step, plan->session,
						zkl_lock_op(plan->step, ZKL_VERB_LIST, lock, NULL));
	}
	if (alone)
		send_batch(plan);
	if (plan_writes(plan, lock, riding))
		zkl_list_append(&plan->followers, &lock->planned);
	else
	{
		/* Send the reads ahead of the batch, since a read waits for any write before it. */
		zkl_reads_plan(plan->step, plan->session, lock);
		finish_lock(plan, lock);
	}
	if (alone || zkl_outbox_batch_is_full(plan->session))
		send_batch(plan);
}

static void
plan_due_locks(Plan *plan)
{
	ZklTable *table = plan->step->table;

	while (zkl_timer_next_us(table) <= plan->step->now_us && zkl_outbox_has_room(plan->session))
		plan_lock(plan, table->timers[0], false);
}

static void
plan_locks(Plan *plan)
{
	ZklTable *table = plan->step->table;

	zkl_rest_end_oldest(plan->step, false);
	plan_due_locks(plan);
	if (plan->session->staged == 0)
		return;
	while (!zkl_list_is_empty(&table->riding) && zkl_outbox_has_room(plan->session))
	{
		ZklLock *lock = ZKL_CONTAINER(ZklLock, riding, table->riding.next);

		zkl_list_remove(&lock->riding);
		plan_lock(plan, lock, true);
	}
	zkl_rest_end_oldest(plan->step, true);
	plan_due_locks(plan);
}

static void
serve_stalled(ZklStep *step)
{
	ZklTable *table = step->table;

	while (!zkl_list_is_empty(&table->stalled) &&
		   zkl_lease_grant_epoch(&table->lease, step->now_us) != ZKL_NO_EPOCH)
	{
		ZklLock *lock = ZKL_CONTAINER(ZklLock, stalled, table->stalled.next);

		zkl_list_remove(&lock->stalled);
		zkl_queue_advance(step, lock);
	}
}

/*
 * Returns when the lease next needs a write. A write adds to the proof only if it is sent after the
 * previous write's reply.
 */
static int64_t
next_write_us(const ZklStep *step, const ZklSession *session)
{
	const ZklTable *table = step->table;
	int64_t timeout_us = table->lease.timeout_us;

	if (session->writes_in_flight > 0)
		return ZKL_NEVER;
	if (session->writes_replied < 2)
		return 0;
	if (table->ticket_pool.used == 0)
		return ZKL_NEVER;
	if (zkl_lease_is_ample(&table->lease, step->now_us))
		return session->last_write_us + timeout_us / BEATS_PER_TIMEOUT;
	if (zkl_proof_is_ample(&session->proof, &table->lease, step->now_us))
		return 0;
	return session->last_write_us + timeout_us / RETRIES_PER_TIMEOUT;
}

static int64_t
next_ping_us(const ZklStep *step, const ZklSession *session)
{
	if (session->calls_replied != session->calls_planned)
		return ZKL_NEVER;
	return session->last_call_us + step->table->lease.timeout_us / BEATS_PER_TIMEOUT;
}

/*
 * Allows one write in flight, and one more for each millisecond that a write takes. A near server
 * gains more from full batches than from overlapping ones; a far server does not.
 */
static bool
may_plan_locks(const ZklSession *session)
{
	return session->phase == ZKL_SESSION_READY &&
		   session->writes_in_flight < MAX_WRITES_IN_FLIGHT &&
		   session->writes_in_flight <= session->fastest_write_us / ZKL_MS;
}

int64_t
zkl_session_plan(ZklStep *step, ZklSession *session)
{
	ZklTable *table = step->table;
	Plan plan = {.step = step, .session = session};
	int64_t wake_us;

	zkl_list_init(&plan.followers);
	serve_stalled(step);

	/*
	 * Backends need not wake the worker while it can plan nothing: a reply or a new connection
	 * will. The end of this function sets a time if planning can go on.
	 */
	table->worker_wakes_us = 0;
	if (session->phase == ZKL_SESSION_DOWN)
		return ZKL_NEVER;
	if (session->gather_until_us <= step->now_us)
		table->expected_tickets = 0;
	if (may_plan_locks(session) && table->expected_tickets == 0)
		plan_locks(&plan);
	session->wants_write |= next_write_us(step, session) <= step->now_us;
	send_batch(&plan);
	if (next_ping_us(step, session) <= step->now_us)
		zkl_outbox_send(step, session, (ZklLockOp){.verb = ZKL_VERB_EXISTS});
	wake_us = zkl_earlier(next_write_us(step, session), next_ping_us(step, session));
	if (table->expected_tickets > 0)
		return zkl_earlier(wake_us, session->gather_until_us);
	if (may_plan_locks(session) && zkl_outbox_has_room(session))
		table->worker_wakes_us = wake_us = zkl_earlier(wake_us, zkl_timer_next_us(table));
	return wake_us;
}

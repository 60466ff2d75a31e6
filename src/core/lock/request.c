/*
 * request.c
 *	  Admits a backend's request, finds it a ticket, and takes it off again.
 */
#include "core/lock/request.h"
#include "core/lock/eviction.h"
#include "core/lock/joining.h"
#include "core/lock/queue.h"
#include "core/lock/ticket.h"
#include "core/lock/timer_heap.h"

/*
 * A request whose number of permits differs from a local holder's or waiter's fails at once,
 * without a ticket.
 */
static ZklOutcome
find_objection(const ZklLock *lock, const ZklAsk *ask)
{
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		if (ticket->request_count > ticket->tries && ticket->permits != ask->permits)
			return ZKL_PERMITS_DIFFER;
	}
	return ZKL_WAITING;
}

static ZklAdmission
find_room(ZklStep *step, const ZklLock *lock, const ZklTicket *ticket, const ZklAsk *ask)
{
	ZklTable *table = step->table;
	int bytes = zkl_ticket_path_bytes(table, ask->directory_len);

	if (ticket != NULL)
		return ZKL_ADMITTED;
	if (table->busy_path_bytes + bytes > ZKL_PATH_BUDGET)
		return ZKL_OVER_BUDGET;
	if (ZKL_OBEYS(ZKL_RULE_EVICT))
		zkl_eviction_make_room(step, bytes);
	if (table->path_bytes + bytes <= ZKL_PATH_BUDGET && !zkl_pool_is_full(&table->ticket_pool) &&
		(lock != NULL || !zkl_pool_is_full(&table->lock_pool)))
		return ZKL_ADMITTED;
	table->hurried = true;
	step->wake_worker = true;
	return ZKL_CROWDED;
}

static ZklTicket *
add_ticket(ZklStep *step, ZklLock *lock, const ZklAsk *ask)
{
	ZklTicket *ticket = zkl_ticket_add(step->table, lock, ask->mode, ask->permits);

	zkl_timer_expect_fewer(step, 1);
	ticket->linger_us = ask->linger_us;
	ticket->upgrades = ask->upgrades;
	ticket->is_upgrade = ask->upgrades != NULL;
	ticket->probes = ask->is_try || ticket->is_upgrade;
	if (ticket->is_upgrade)
	{
		ask->upgrades->ticket->place.passed_over = true;
		ask->upgrades->ticket->place.sealed = true;
	}
	return ticket;
}

ZklAdmission
zkl_request_ask(ZklStep *step, ZklOwner *owner, const ZklAsk *ask, ZklRequest **admitted)
{
	ZklTable *table = step->table;
	ZklLock *lock = zkl_table_find(table, ask->key);
	ZklOutcome objection = lock ? find_objection(lock, ask) : ZKL_WAITING;
	ZklTicket *ticket = lock ? zkl_joining_find_ticket(step, lock, ask) : NULL;
	ZklAdmission admission;
	ZklRequest *request;

	ZKL_CHECK(!ask->is_deferred || ask->mode == ZKL_EXCLUSIVE);
	if (zkl_pool_is_full(&table->request_pool))
		return ZKL_TABLE_FULL;
	admission = objection == ZKL_WAITING ? find_room(step, lock, ticket, ask) : ZKL_ADMITTED;
	if (admission != ZKL_ADMITTED)
		return admission;
	request = *admitted = zkl_pool_take(&table->request_pool);
	*request = (ZklRequest){.owner = owner,
							.id = table->next_id++,
							.began_call = table->next_call,
							.since_us = step->now_us,
							.linger_us = ask->linger_us,
							.outcome = objection,
							.mode = ask->mode,
							.is_try = ask->is_try,
							.is_deferred = ask->is_deferred,
							.overtakes = ask->overtakes};
	zkl_list_init(&request->link);
	if (objection != ZKL_WAITING)
		return ZKL_ADMITTED;
	if (lock == NULL)
		lock = zkl_table_add(table, ask->key, ask->directory_len);
	zkl_ticket_join(step, ticket ? ticket : add_ticket(step, lock, ask), request);
	zkl_queue_advance(step, lock);

	/*
	 * The worker has nothing to send for a request that was decided at once, nor for a waiter that
	 * joins the series of a ticket that is already created.
	 */
	if (request->outcome == ZKL_WAITING &&
		(request->is_try || request->ticket->place.state == ZKL_TICKET_NEW))
		zkl_timer_add_now(step, lock);
	return ZKL_ADMITTED;
}

void
zkl_request_stop_waiting(ZklStep *step, ZklRequest *request)
{
	ZklLock *lock;

	if (request->outcome != ZKL_WAITING)
		return;
	lock = request->ticket->lock;
	request->began_call = step->table->next_call;
	zkl_ticket_set_try(step, request, true);
	zkl_timer_add_now(step, lock);
	zkl_queue_advance(step, lock);
}

void
zkl_request_proceed(ZklStep *step, ZklRequest *request)
{
	request->is_deferred = false;
	if (request->ticket != NULL)
		zkl_queue_advance(step, request->ticket->lock);
}

void
zkl_request_downgrade(ZklStep *step, ZklRequest *request)
{
	ZKL_CHECK(request->outcome == ZKL_GRANTED && request->mode == ZKL_EXCLUSIVE);
	zkl_ticket_downgrade(step, request);
	zkl_queue_advance(step, request->ticket->lock);
}

void
zkl_request_want_token(ZklStep *step, ZklRequest *request)
{
	ZklPlace *place = &request->ticket->place;

	ZKL_CHECK(request->outcome == ZKL_GRANTED);
	if (request->token_state != ZKL_TOKEN_UNASKED && request->token_state != ZKL_TOKEN_FAILED)
		return;
	if (place->spare_tokens > 0)
	{
		place->spare_tokens--;
		request->token = place->next_token++;
		request->token_state = ZKL_TOKEN_KNOWN;
		step->wake(step, request->owner);
		return;
	}
	request->token_state = ZKL_TOKEN_WANTED;
	request->ticket->tokens_wanted++;
	zkl_timer_add_now(step, request->ticket->lock);
}

void
zkl_request_release(ZklStep *step, ZklRequest *request)
{
	if (request->ticket != NULL)
	{
		ZklLock *lock = request->ticket->lock;

		zkl_ticket_leave(step, request);
		zkl_queue_advance(step, lock);
	}
	zkl_pool_give(&step->table->request_pool, request);
}

void
zkl_owner_stop_awaiting(ZklOwner *owner)
{
	owner->confirmation_round++;
	owner->unconfirmed = 0;
}

bool
zkl_owner_has_lost(ZklTable *table, const ZklOwner *owner, int64_t now_us)
{
	uint32_t epoch = owner->epoch;

	if (epoch == ZKL_NO_EPOCH)
		return false;

	/*
	 * The caller may be another process. Reading the owner's epoch again keeps it from reporting a
	 * hold that was released in the meantime.
	 */
	return owner->vanished != NULL ||
		   (epoch != zkl_lease_epoch(&table->lease, now_us) && epoch == owner->epoch);
}

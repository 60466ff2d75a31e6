/*
 * backend.c
 *	  Carries out one backend's calls. It looks at the table only when it is woken or a timer ends.
 */
#include "checkers.h"
#include "replicas.h"

#define CONFIRMATION_US (2 * ZKL_SECOND)

uint32_t
backend_held_locks(const Backend *backend)
{
	uint32_t locks = 0;

	for (int lock = 0; lock < MAX_LOCKS; lock++)
		locks |= (uint32_t) (backend->held[lock] != NULL) << lock;
	return locks;
}

/* The ledger learns of an outcome at once, long before the backend may. */
void
backend_record_outcomes(const Backend *backend)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		Bid *bid = backend->asked[lock];

		if (bid == NULL || bid->state != BID_WAITING || bid->request->outcome == ZKL_WAITING)
			continue;
		if (bid->request->outcome == ZKL_GRANTED)
			ledger_grant(bid);
		else
			ledger_refuse(bid, bid->request->outcome);
	}
}

void
backend_wake(ZklStep *step, ZklOwner *owner)
{
	Backend *backend = (Backend *) owner;

	backend_record_outcomes(backend);
	latch_set(&backend->latch);
}

static void
note_returning(Backend *backend, Bid *bid)
{
	for (const Bid *each = backend->returning; each != NULL; each = each->next_returning)
	{
		if (each == bid)
			return;
	}
	bid->next_returning = backend->returning;
	backend->returning = bid;
}

void
backend_drop(Backend *backend, Bid **slot)
{
	Bid *bid = *slot;
	ZklStep step = instance_begin_step(backend->instance);

	if (bid == NULL)
		return;
	*slot = NULL;
	ledger_end(bid);
	note_returning(backend, bid);
	if (backend->instance->running)
		zkl_request_release(&step, bid->request);
	bid->request = NULL;
	instance_end_step(backend->instance, &step);
}

static void
return_from_call(Backend *backend)
{
	for (Bid *bid = backend->returning; bid != NULL; bid = bid->next_returning)
	{
		if (backend->owner.unconfirmed != 0)
			ledger_orphan(backend->instance, bid->lock);
		bid->exclusive_until_us = zkl_earlier(bid->exclusive_until_us, sim.now_us);
		if (bid->state == BID_OVER)
			bid->counts_until_us = sim.now_us;
	}
	TRACE("%s: returns", backend->name);
	backend->returning = NULL;
	zkl_owner_stop_awaiting(&backend->owner);
	backend->state = BACKEND_IDLE;
	ledger.progress_us = sim.now_us;
	timer_set(&backend->alarm, setup.requests > 0 ? sim.now_us + workload_delay_us() : ZKL_NEVER);
	if (backend->gate.is_aside)
		gate_wait_aside(backend);
}

void
backend_finish_call(Backend *backend)
{
	backend->state = BACKEND_CONFIRMING;
	backend->called_us = sim.now_us;
	if (backend->owner.unconfirmed == 0)
		return_from_call(backend);
	else
		timer_set(&backend->alarm, sim.now_us + CONFIRMATION_US);
}

/* A grant that raced the cancel is passed on. Of an upgrade, the shared hold stays. */
void
backend_cancel(Backend *backend)
{
	for (int lock = 0; lock < setup.locks; lock++)
		backend_drop(backend, &backend->asked[lock]);
}

/* Another backend takes its place. */
static void
exit_backend(Backend *backend)
{
	backend_cancel(backend);
	for (int lock = 0; lock < setup.locks; lock++)
		backend_drop(backend, &backend->held[lock]);
	backend->terminated = backend->gate.is_aside = false;
	backend_finish_call(backend);
}

void
backend_release(Backend *backend, uint32_t locks)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (locks >> lock & 1)
			backend_drop(backend, &backend->held[lock]);
	}
	backend_finish_call(backend);
}

void
backend_downgrade(Backend *backend, int lock)
{
	Bid *bid = backend->held[lock];
	ZklStep step = instance_begin_step(backend->instance);

	TRACE("%s: downgrades %d", backend->name, lock);
	bid->mode = ZKL_SHARED;
	ledger_note_change(lock);
	note_returning(backend, bid);
	zkl_request_downgrade(&step, bid->request);
	instance_end_step(backend->instance, &step);
	backend_finish_call(backend);
}

void
backend_want_token(Backend *backend, int lock)
{
	Bid *bid = backend->held[lock];
	ZklStep step = instance_begin_step(backend->instance);

	TRACE("%s: wants a token for %d", backend->name, lock);
	backend->state = BACKEND_WANTS_TOKEN;
	backend->called_us = sim.now_us;
	backend->wish.locks = 1U << lock;
	zkl_request_want_token(&step, bid->request);
	bid->has_stale_spare =
		bid->request->token_state == ZKL_TOKEN_KNOWN && bid->node->fate == FATE_ROBBED;
	instance_end_step(backend->instance, &step);
}

static void
collect_token(Backend *backend)
{
	Bid *bid = backend->held[__builtin_ctz(backend->wish.locks)];

	if (bid->request->token_state == ZKL_TOKEN_KNOWN)
	{
		bid->token = bid->request->token;
		bid->token_mode = bid->mode;
		bid->token_epoch =
			bid->node->created_zxid > tree.wiped_zxid ? tree.wiped_zxid : -bid->number;
		check_token(bid);
	}
	else if (bid->request->token_state != ZKL_TOKEN_FAILED)
		return;
	check_wait_was_short(backend, "a token");
	backend_finish_call(backend);
}

void
backend_commit(Backend *backend, uint32_t released_locks)
{
	Instance *instance = backend->instance;

	if (zkl_owner_has_lost(instance->table, &backend->owner, instance_clock(instance)))
	{
		backend_terminate(backend);
		return;
	}
	TRACE("%s: commits", backend->name);
	check_commit(backend);
	replicas_commit(backend);
	backend_release(backend, released_locks);
}

void
backend_terminate(Backend *backend)
{
	if (backend->terminated)
		return;
	TRACE("%s: terminated", backend->name);
	check_termination(backend);
	backend->terminated = true;
	latch_set(&backend->latch);
}

static void
wake_up(void *subject)
{
	Backend *backend = subject;

	if (backend->terminated)
		exit_backend(backend);
	else if (backend->state == BACKEND_WAITING)
		acquire_go_on(backend);
	else if (backend->state == BACKEND_WANTS_TOKEN)
		collect_token(backend);
	else if (backend->state == BACKEND_CONFIRMING && backend->owner.unconfirmed == 0)
	{
		check_wait_was_short(backend, "a release");
		return_from_call(backend);
	}
}

static void
ring(void *subject)
{
	Backend *backend = subject;

	if (backend->terminated)
		exit_backend(backend);
	else if (backend->state == BACKEND_IDLE)
		workload_act(backend);
	else if (backend->state == BACKEND_CONFIRMING)
	{
		check_wait_was_short(backend, "a release");
		return_from_call(backend);
	}
	else
		acquire_ring(backend);
}

void
backend_start(Backend *backend)
{
	backend->owner = (ZklOwner){0};
	timer_init(&backend->latch, &backend->process, wake_up, backend);
	timer_init(&backend->alarm, &backend->process, ring, backend);
	gate_start(backend);
	return_from_call(backend);
}

void
backend_crash(Backend *backend)
{
	exit_backend(backend);
	return_from_call(backend);
	timer_set(&backend->latch, ZKL_NEVER);
	timer_set(&backend->alarm, ZKL_NEVER);
}

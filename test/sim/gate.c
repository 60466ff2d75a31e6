/*
 * gate.c
 *	  Has a new holder wait for replication, or step aside and queue again, as src/backend does.
 */
#include "checkers.h"
#include "replicas.h"

#define FIRST_PATIENCE_US (500 * ZKL_MS)
#define TRY_PATIENCE_US (2 * ZKL_SECOND)

static ZklPlace *
place_of(const Backend *backend, int lock)
{
	return &backend->held[lock]->request->ticket->place;
}

static bool
wants(const Backend *backend, int lock)
{
	return backend->gate.wish.locks >> lock & 1;
}

static bool
has_passed(const Backend *backend)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (wants(backend, lock) && place_of(backend, lock)->current_database != backend->database)
			return false;
	}
	return true;
}

static void
pass(Backend *backend)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (!wants(backend, lock))
			continue;
		if (place_of(backend, lock)->first_grant_us != 0)
			place_of(backend, lock)->current_database = backend->database;
		check_replication(backend->held[lock]);
	}
	backend->last_outcome = ZKL_GRANTED;
	backend_finish_call(backend);
}

static ZklLag
look(Backend *backend)
{
	Gate *gate = &backend->gate;
	ZklUpstreams *upstreams = positions_upstreams(backend->instance);
	ZklFeed feeds[MAX_INSTANCES];
	int count = 0;
	ZklLag lag;

	EACH_LINK(link)
	{
		if (!link_feeds(link, backend))
			continue;
		if (!gate->catch_up.has_begun || gate->catch_up.membership != upstreams->membership)
			gate->received = link->received;
		feeds[count++] = link_sample(link, gate->received);
	}
	lag = zkl_catch_up_check(&gate->catch_up, upstreams, feeds, count);
	if (lag.wakes_worker)
	{
		check_note_stimulus();
		latch_set(&backend->instance->worker.latch);
	}
	return lag;
}

static int64_t
gives_up_us(const Gate *gate)
{
	if (gate->wish.cancel_us != 0)
		return gate->called_us + gate->wish.cancel_us;
	if (gate->wish.is_try || gate->wish.timeout_us != 0)
		return gate->called_us + zkl_later(gate->wish.timeout_us, TRY_PATIENCE_US);
	return ZKL_NEVER;
}

static bool
steps_aside(const Backend *backend, ZklLag lag)
{
	const Gate *gate = &backend->gate;

	if (gate->failures == 0 && backend->instance->is_stalled && lag.kind == ZKL_BEHIND)
		return true;
	return sim.now_us >= gate->began_us + (FIRST_PATIENCE_US << gate->failures);
}

/* Of an upgrade, the shared hold stays. */
static void
give_back(Backend *backend)
{
	uint32_t locks = backend->gate.wish.locks;

	if (backend->gate.is_upgrade)
		backend_downgrade(backend, __builtin_ctz(locks));
	else
		backend_release(backend, locks);
}

static void
go_on(Backend *backend)
{
	Gate *gate = &backend->gate;

	TRACE("%s: has caught up", backend->name);
	backend->instance->is_stalled = false;
	if (!gate->is_aside)
	{
		pass(backend);
		return;
	}
	gate->is_aside = false;
	gate->failures++;
	backend_ask_again(backend, &gate->wish);
}

static void
poll_feeds(void *subject)
{
	Backend *backend = subject;
	Gate *gate = &backend->gate;
	bool was_aside = gate->is_aside;
	ZklLag lag;

	if (backend->state != BACKEND_AT_GATE || backend->terminated)
		return;
	lag = look(backend);
	check_gate_is_prompt(backend);
	if (lag.kind == ZKL_CAUGHT_UP)
		go_on(backend);
	else if (sim.now_us >= gives_up_us(gate))
	{
		TRACE("%s: gives up on replication", backend->name);
		gate->is_aside = false;
		backend->last_outcome = ZKL_REJECTED;
		if (was_aside)
			backend_finish_call(backend);
		else
			give_back(backend);
	}
	else if (!was_aside && steps_aside(backend, lag))
	{
		TRACE("%s: steps aside", backend->name);
		gate->is_aside = backend->instance->is_stalled = true;
		give_back(backend);
	}
	else
		timer_hasten(&gate->poll,
					 sim.now_us +
						 zkl_earlier(ZKL_MS + (sim.now_us - gate->began_us) / 4, GATE_POLL_US));
}

static void
begin_wait(Backend *backend)
{
	Gate *gate = &backend->gate;

	backend->state = BACKEND_AT_GATE;
	backend->last_outcome = ZKL_WAITING;
	timer_set(&backend->alarm, ZKL_NEVER);
	gate->began_us = sim.now_us;
	gate->catch_up = (ZklCatchUp){.started_at = backend->instance->started_us};
}

void
gate_enter(Backend *backend)
{
	if (link_count == 0 || backend->gate.wish.skips_gate)
		backend_finish_call(backend);
	else if (has_passed(backend))
		pass(backend);
	else
	{
		begin_wait(backend);
		poll_feeds(backend);
	}
}

void
gate_wait_aside(Backend *backend)
{
	begin_wait(backend);
	latch_set(&backend->gate.poll);
}

void
gate_note_call(Backend *backend, const Wish *wish)
{
	Gate *gate = &backend->gate;

	gate->wish = *wish;
	gate->is_upgrade = (backend_held_locks(backend) & wish->locks) != 0;
	gate->called_us = sim.now_us;
	gate->failures = 0;
}

void
gate_start(Backend *backend)
{
	timer_init(&backend->gate.poll, &backend->process, poll_feeds, backend);
}

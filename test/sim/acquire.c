/*
 * acquire.c
 *	  Takes the locks of one call in order, singly or in bursts, as backend/lock/acquire.c does.
 */
#include "checkers.h"
#include "replicas.h"

static int
first_of(uint32_t locks)
{
	return __builtin_ctz(locks);
}

/* The backend makes bursts only of exclusive locks. */
static void
begin_round(Backend *backend, int size)
{
	Round *round = &backend->round;
	uint32_t left = backend->wish.locks;

	if (backend->wish.mode != ZKL_EXCLUSIVE)
		size = 1;
	*round = (Round){.crowded_us = ZKL_NEVER};
	for (; size > 0 && left != 0; size--, left &= left - 1)
		round->locks |= 1U << first_of(left);
	round->unasked = round->locks;
	round->is_burst = __builtin_popcount(round->locks) > 1;
}

static bool
follows_untaken(const Backend *backend, int lock)
{
	for (int earlier = 0; earlier < lock; earlier++)
		if ((backend->round.locks >> earlier & 1) && backend->asked[earlier]->state != BID_HELD)
			return true;
	return false;
}

static ZklAdmission
ask_for(Backend *backend, int lock)
{
	Wish wish = backend->wish;
	ZklStep step = instance_begin_step(backend->instance);
	ZklAsk ask = {.key = &lock_keys[lock],
				  .directory_len = DIRECTORY_LEN,
				  .mode = wish.mode,
				  .permits = wish.permits,
				  .is_try = wish.is_try || backend->round.is_burst,
				  .is_deferred = backend->round.is_burst && follows_untaken(backend, lock),
				  .overtakes = wish.overtakes,
				  .linger_us = wish.linger_us,
				  .upgrades = backend->held[lock] ? backend->held[lock]->request : NULL};
	Bid *bid;
	ZklAdmission admission;

	wish.is_try = ask.is_try;
	bid = backend->asked[lock] = ledger_ask(backend, lock, &wish);
	bid->is_deferred = ask.is_deferred;
	admission = zkl_request_ask(&step, &backend->owner, &ask, &bid->request);
	instance_end_step(backend->instance, &step);
	if (admission == ZKL_ADMITTED)
	{
		ledger_note_change(lock);
		backend_record_outcomes(backend);
		return admission;
	}
	TRACE("%s: not admitted (%d)", backend->name, admission);
	ledger.newest[lock] = bid->older;
	backend->asked[lock] = NULL;
	check_admission(backend, admission);
	return admission;
}

static void
fail(Backend *backend)
{
	backend_cancel(backend);
	backend_finish_call(backend);
}

/* Returns whether the whole round has been admitted. */
static bool
ask_for_round(Backend *backend)
{
	Round *round = &backend->round;

	for (; round->unasked != 0; round->unasked &= round->unasked - 1)
	{
		ZklAdmission admission = ask_for(backend, first_of(round->unasked));

		if (admission == ZKL_CROWDED)
		{
			check_room_is_made(backend);
			backend->state = BACKEND_CROWDED;
			round->pause_us += 2 * setup.hop_us + round->pause_us / 2;
			round->crowded_us = sim.now_us;
			timer_set(&backend->alarm, sim.now_us + round->pause_us);
			return false;
		}
		if (admission != ZKL_ADMITTED)
		{
			fail(backend);
			return false;
		}
	}
	backend->state = BACKEND_WAITING;
	return true;
}

static void
proceed(Backend *backend, Bid *bid)
{
	ZklStep step = instance_begin_step(backend->instance);

	TRACE("%s: proceeds with %d", backend->name, bid->lock);
	ledger_proceed(bid);
	zkl_request_proceed(&step, bid->request);
	instance_end_step(backend->instance, &step);
}

static void
stop_waiting(Backend *backend, Bid *bid)
{
	ZklStep step = instance_begin_step(backend->instance);

	TRACE("%s: stops waiting", backend->name);
	bid->is_try = true;
	bid->tried_us = sim.now_us;
	ledger_note_change(bid->lock);
	zkl_request_stop_waiting(&step, bid->request);
	instance_end_step(backend->instance, &step);
}

/* The lock that the round did not get is then asked for alone. */
static void
end_round(Backend *backend)
{
	for (int lock = setup.locks - 1; lock >= 0; lock--)
	{
		if (backend->round.locks >> lock & 1)
			backend_drop(backend, &backend->asked[lock]);
	}
	begin_round(backend, 1);
}

static void
succeed(Backend *backend)
{
	backend->last_outcome = ZKL_GRANTED;
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (backend->asked[lock] == NULL)
			continue;
		backend_drop(backend, &backend->held[lock]);
		backend->held[lock] = backend->asked[lock];
		backend->asked[lock] = NULL;
	}
	gate_enter(backend);
}

static int64_t
limit_us(const Backend *backend, int64_t duration_us)
{
	return duration_us != 0 ? backend->called_us + duration_us : ZKL_NEVER;
}

void
acquire_go_on(Backend *backend)
{
	Round *round = &backend->round;
	Wish *wish = &backend->wish;

	while (ask_for_round(backend))
	{
		Bid *bid = backend->asked[first_of(round->locks)];
		int64_t timeout_us = limit_us(backend, wish->timeout_us);

		if (bid->is_deferred)
			proceed(backend, bid);
		if (bid->state == BID_WAITING && !bid->is_try && timeout_us <= sim.now_us)
			stop_waiting(backend, bid);
		if (bid->state == BID_HELD)
		{
			wish->locks &= ~(1U << bid->lock);
			round->locks &= ~(1U << bid->lock);
			if (wish->locks == 0)
			{
				succeed(backend);
				return;
			}
			if (round->locks == 0)
				begin_round(backend, sim_chance(70) ? MAX_LOCKS : 2);
		}
		else if (bid->state == BID_OVER &&
				 (round->is_burst || bid->request->outcome == ZKL_ASK_AGAIN))
			end_round(backend);
		else if (bid->state == BID_OVER)
		{
			backend->last_outcome = bid->request->outcome;
			tree.has_root |= backend->last_outcome == ZKL_ROOT_MISSING;
			fail(backend);
			return;
		}
		else
		{
			int64_t due_us = bid->is_try ? ZKL_NEVER : timeout_us;

			timer_set(
				&backend->alarm,
				zkl_later(sim.now_us, zkl_earlier(due_us, limit_us(backend, wish->cancel_us))));
			return;
		}
	}
}

void
acquire_ring(Backend *backend)
{
	if (limit_us(backend, backend->wish.cancel_us) <= sim.now_us)
		fail(backend);
	else
		acquire_go_on(backend);
}

void
backend_ask(Backend *backend, const Wish *wish)
{
	gate_note_call(backend, wish);
	backend_ask_again(backend, wish);
}

void
backend_ask_again(Backend *backend, const Wish *wish)
{
	backend->wish = *wish;
	backend->called_us = sim.now_us;
	backend->last_outcome = ZKL_WAITING;
	begin_round(backend, wish->is_try ? 1 : MAX_LOCKS);
	acquire_go_on(backend);
}

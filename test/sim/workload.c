/*
 * workload.c
 *	  Chooses what an idle backend does next.
 */
#include "faults.h"
#include "ledger.h"

int64_t
workload_delay_us(void)
{
	if (sim_chance(setup.slow_share))
		return sim_between(1, setup.slow_us);
	if (sim_chance(10))
		return sim_between(1, 12 * ZKL_MS);
	return sim_between(1, setup.hop_us * (sim_chance(50) ? 2 : 20));
}

static int
draw_lock(uint32_t locks)
{
	int lock;

	do
		lock = (int) sim_between(0, setup.locks - 1);
	while (!(locks >> lock & 1));
	return lock;
}

/* Only waits that keep to one order of locks go without a limit, so that none can deadlock. */
static void
ask(Backend *backend, int lock, ZklMode mode, int permits)
{
	uint32_t held = backend_held_locks(backend);
	Wish wish = {.locks = 1U << lock, .mode = mode, .permits = permits};

	wish.is_try = sim_chance(setup.try_share);
	wish.overtakes = sim_chance(setup.overtake_share);
	wish.skips_gate = sim_chance(setup.ungated_share);
	wish.linger_us = sim_chance(5) ? 0 : setup.linger_us;
	if (sim_chance(setup.cancel_share))
		wish.cancel_us = workload_delay_us();
	else if (!wish.is_try && (held >> lock > 1 || sim_chance(setup.timed_share)))
		wish.timeout_us = workload_delay_us();
	if (!(held & wish.locks) && sim_chance(setup.several_share))
	{
		for (int other = wish.is_try ? 0 : lock; other < setup.locks; other++)
		{
			if (!(held >> other & 1) && setup.lock[other].permits == permits && sim_chance(70))
				wish.locks |= 1U << other;
		}
	}
	backend->requests_left--;
	backend_ask(backend, &wish);
}

static void
ask_for_another(Backend *backend, uint32_t free_locks)
{
	int lock = draw_lock(free_locks);
	int permits =
		sim_chance(setup.disagree_share) ? (int) sim_between(1, 3) : setup.lock[lock].permits;

	if (permits > 1)
		ask(backend, lock, ZKL_PERMIT, permits);
	else
		ask(backend, lock, sim_chance(setup.shared_share) ? ZKL_SHARED : ZKL_EXCLUSIVE, 1);
}

static void
use_hold(Backend *backend, uint32_t held)
{
	int lock = draw_lock(held);
	const Bid *bid = backend->held[lock];
	bool converts = sim_chance(setup.convert_share);

	if (bid->token == 0 && sim_chance(setup.token_share))
		backend_want_token(backend, lock);
	else if (converts && bid->mode == ZKL_EXCLUSIVE)
		backend_downgrade(backend, lock);
	else if (converts && bid->mode == ZKL_SHARED && backend->requests_left > 0)
		ask(backend, lock, ZKL_EXCLUSIVE, 1);
	else if (sim_chance(25))
		backend_release(backend, 1U << lock);
	else
		backend_commit(backend, sim_chance(85) ? held : 0);
}

/* No history has the hundreds of names that would bring the core to this state by itself. */
static void
seem_busy(Instance *instance)
{
	instance->table->wandering.payoff = -1;
	instance->table->wandering.busy_until_us = sim.now_us + ZKL_SECOND;
}

void
workload_act(Backend *backend)
{
	uint32_t held = backend_held_locks(backend);
	uint32_t free_locks = ((1U << setup.locks) - 1) & ~held;

	if (held == 0 && backend->requests_left == 0)
		return;
	faults_tempt(backend);
	if (setup.names_wander)
		seem_busy(backend->instance);
	if (sim_chance(setup.evict_share))
		sim_at(sim.now_us + workload_delay_us(), &backend->instance->worker.process,
			   worker_end_idle_tickets, backend->instance);
	if (held == 0 ||
		(free_locks != 0 && backend->requests_left > 0 && sim_chance(setup.nest_share)))
		ask_for_another(backend, free_locks);
	else
		use_hold(backend, held);
}

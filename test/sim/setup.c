/*
 * setup.c
 *	  Draws the shape of a history.
 *
 * Each leaves most features out and takes a few to excess: that reaches corners which an even mix
 * of everything would not.
 */
#include "setup.h"
#include "core/format/node.h"

Setup setup;

void
setup_plain(void)
{
	setup = (Setup){.servers = MAX_SERVERS,
					.tick_time_us = 2 * ZKL_SECOND,
					.timeout_us = 30 * ZKL_SECOND,
					.hop_us = 100,
					.instances = MAX_INSTANCES,
					.backends = MAX_BACKENDS,
					.max_requests = 8,
					.spare = 4,
					.locks = MAX_LOCKS,
					.linger_us = 5 * ZKL_MS,
					.lag_us = ZKL_MS,
					.flush_us = 200 * ZKL_MS,
					.databases = 1};
}

static int
share(int chance_of_any, int most)
{
	return sim_chance(chance_of_any) ? (int) sim_between(5, most) : 0;
}

static void
draw_lock(LockSetup *lock)
{
	lock->permits = sim_chance(20) ? (int) sim_between(2, 3) : 1;
	lock->premade = sim_chance(10);
	if (sim_chance(4))
		lock->counter = (sim_chance(50) ? ZKL_SEQUENCE_LIMIT : INT32_MAX) - sim_between(0, 4);
}

static void
draw_workload(void)
{
	setup.requests = (int) sim_between(1, sim_chance(90) ? 4 : 12);
	setup.shared_share = share(60, 80);
	setup.try_share = share(60, 90);
	setup.timed_share = share(40, 50);
	setup.cancel_share = share(40, 40);
	setup.convert_share = share(50, 70);
	setup.token_share = share(30, 70);
	setup.overtake_share = share(25, 100);
	setup.disagree_share = share(15, 40);
	setup.nest_share = share(50, 60);
	setup.several_share = share(50, 90);
	setup.evict_share = share(15, 20);
	setup.names_wander = sim_chance(20);
	setup.slow_share = share(40, 30);
	setup.slow_us = sim_chance(85) ? 300 * ZKL_MS : 1500 * ZKL_MS;
	setup.linger_us = sim_chance(15) ? 0
									 : sim_between(1, sim_chance(25)   ? 5
													  : sim_chance(50) ? 200
																	   : 12000) *
										   ZKL_MS;
	setup.foreigners = sim_chance(15) ? (int) sim_between(1, 4) : 0;
}

/* The last instance may be a standby, which is fed by one other and feeds none. */
static void
draw_replication(void)
{
	static const int64_t lags_us[] = {100, 5 * ZKL_MS, 50 * ZKL_MS, 400 * ZKL_MS};
	int primaries = setup.instances - sim_chance(35);

	if (primaries < setup.instances)
		setup.links[sim_between(0, primaries - 1)][primaries] = LINK_STANDBY;
	for (int from = 0; from < primaries; from++)
	{
		for (int to = 0; to < primaries; to++)
		{
			if (from != to && sim_chance(70))
				setup.links[from][to] = LINK_SUBSCRIPTION;
		}
	}
	setup.lag_us = lags_us[sim_between(0, LENGTH(lags_us) - 1)];
	setup.flush_us = sim_chance(30) ? setup.lag_us : 2 * ZKL_SECOND;
	setup.standbys_have_slots = sim_chance(50);
	setup.databases = sim_chance(20) ? 2 : 1;
	setup.unpublished_share = share(50, 80);
	setup.ungated_share = share(20, 50);
	setup.crash_share = share(50, 80);
}

/* Names come back, after pauses and holds of up to seconds, mostly within the linger. */
static void
aim_at_keeping(void)
{
	static const int64_t slows_us[] = {40 * ZKL_MS, 300 * ZKL_MS, 1500 * ZKL_MS, 8 * ZKL_SECOND};

	setup.requests = (int) sim_between(4, 10);
	setup.backends = (int) sim_between(1, sim_chance(70) ? 2 : MAX_BACKENDS);
	setup.has_visitors = sim_chance(70);
	setup.slow_share = (int) sim_between(10, 80);
	setup.slow_us = slows_us[sim_between(0, LENGTH(slows_us) - 1)];
	setup.linger_us =
		sim_chance(50) ? 12 * ZKL_SECOND : sim_between(20 * ZKL_MS, 3 * setup.slow_us);
	if (setup.locks > 2 && sim_chance(50))
	{
		setup.max_requests = (int) sim_between(2, 3);
		setup.spare = 1;
	}
}

/* Series of exclusive holds that want tokens. */
static void
aim_at_tokens(void)
{
	setup.backends = MAX_BACKENDS;
	setup.max_requests = 8;
	setup.locks = 1;
	setup.token_share = 90;
}

/* Few requests, held for about as long as a session lasts without a word. */
static void
aim_at_lease(int tick_times)
{
	setup.aims_at_lease = true;
	setup.timeout_us = tick_times * setup.tick_time_us;
	setup.has_visitors = false;
	setup.instances = 2;
	setup.backends = 1;
	setup.locks = 1;
	setup.requests = 2;
	setup.slow_share = 60;
	setup.slow_us = 2 * setup.timeout_us;
	setup.faults = (int) sim_between(0, 3);
}

void
setup_draw(int lease_tick_times)
{
	static const int64_t hops_us[] = {30, 200, 1000, 4000};

	setup_plain();
	setup.servers = sim_chance(25) ? 1 : MAX_SERVERS;
	setup.tick_time_us = sim_chance(20) ? 500 * ZKL_MS : 2 * ZKL_SECOND;
	setup.timeout_us = sim_between(2, 20) * setup.tick_time_us;
	setup.hop_us = hops_us[sim_between(0, LENGTH(hops_us) - 1)];
	setup.exact_expiry = sim_chance(50);
	setup.root_missing = sim_chance(3);
	setup.instances = sim_chance(10) ? 1 : (int) sim_between(2, MAX_INSTANCES);
	setup.backends = (int) sim_between(1, MAX_BACKENDS);
	setup.max_requests = (int) sim_between(2, 8);
	setup.spare = (int) sim_between(1, 4);

	/* So long a chroot that the path budget has room for only a few tickets. */
	setup.chroot_len = sim_chance(8) ? (int) sim_between(150000, 440000) : 0;
	setup.locks = sim_chance(55) ? 1 : (int) sim_between(2, sim_chance(75) ? 3 : MAX_LOCKS);
	for (int i = 0; i < setup.locks; i++)
		draw_lock(&setup.lock[i]);
	draw_workload();
	setup.faults = sim_chance(50) ? (int) sim_between(1, 8) : 0;
	setup.fault_kinds = (uint32_t) sim_between(0, UINT32_MAX);
	for (int64_t halvings = sim_between(0, 3); halvings > 0; halvings--)
		setup.fault_kinds &= (uint32_t) sim_between(0, UINT32_MAX);
	if (sim_chance(10))
	{
		/* The checkers that go by time stay strict throughout. */
		setup.only_tampers = true;
		setup.slow_share = share(90, 50);
	}
	if (sim_chance(20))
		aim_at_keeping();
	else if (sim_chance(4))
		aim_at_tokens();
	if (lease_tick_times != 0 || sim_chance(3))
		aim_at_lease(lease_tick_times != 0 ? lease_tick_times : (int) sim_between(2, 20));
	if (lease_tick_times == 0 && setup.instances > 1 && sim_chance(25))
		draw_replication();
}

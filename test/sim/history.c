/*
 * history.c
 *	  Builds the world, runs it until every caller is done, and waits for it to be clean.
 */
#include "history.h"
#include "checkers.h"
#include "faults.h"
#include "foreign.h"
#include "replicas.h"

#define LOOK_EVERY_US (250 * ZKL_MS)
#define SWEEP_EVERY_US (2 * ZKL_SECOND)

/* A directory rests for a second, and may need a sweep and a second attempt. */
#define CLEAN_WITHIN_US (5 * ZKL_SECOND)

static int64_t next_sweep_us;

void
history_begin(void)
{
	next_sweep_us = 0;
	ledger_reset();
	tree_reset();
	faults_reset();
	foreign_reset();
	ensemble_reset();
	replicas_reset();
	instances_reset();
	check_note_stimulus();
	for (int lock = 0; lock < setup.locks; lock++)
		ledger.needs_sweep |= setup.lock[lock].counter != 0;
}

void
history_run_for(int64_t duration_us)
{
	int64_t until_us = sim.now_us + duration_us;

	while (sim_step(until_us))
		continue;
	sim.now_us = until_us;
}

static bool
is_busy(void)
{
	EACH_INSTANCE(instance)
	{
		EACH_BACKEND(backend, instance)
		{
			if (backend->state != BACKEND_IDLE || backend->requests_left > 0 ||
				backend_held_locks(backend) != 0)
				return true;
		}
	}
	return faults_are_pending() || !foreign_all_done();
}

/* What a scenario still holds, or is granted from here on. */
static void
release_all(void)
{
	EACH_INSTANCE(instance)
	{
		EACH_BACKEND(backend, instance)
		{
			if (backend->state == BACKEND_IDLE && backend_held_locks(backend) != 0)
				backend_commit(backend, UINT32_MAX);
		}
	}
}

/* Sweeps run only where nothing else can help, or they would cover up the core's own leaks. */
static void
run_on(bool sweeps)
{
	if ((sweeps || ledger.session_moved_back) && sim.now_us >= next_sweep_us)
	{
		next_sweep_us = sim.now_us + SWEEP_EVERY_US;
		EACH_INSTANCE(instance)
		{
			if (instance->running)
				worker_sweep(instance);
		}
	}
	history_run_for(LOOK_EVERY_US);
}

void
history_finish(void)
{
	const char *leftover;
	int64_t deadline_us;

	while (is_busy())
	{
		if (setup.requests == 0)
			release_all();
		run_on(false);
		check_progress();
	}
	deadline_us =
		zkl_later(sim.now_us, ledger.disturbed_until_us) + setup.linger_us + CLEAN_WITHIN_US;
	while ((leftover = check_find_leftover()) != NULL || check_has_leftover_directory())
	{
		REQUIRE(sim.now_us < deadline_us, "cleanup", "%s is left behind",
				leftover != NULL ? leftover : "a directory");
		run_on(leftover == NULL && ledger.needs_sweep);
	}
}

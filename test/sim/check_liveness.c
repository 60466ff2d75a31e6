/*
 * check_liveness.c
 *	  When all is calm, outcomes come promptly and nobody is terminated. A worker never runs wild.
 *
 * The bounds are tight on purpose: the next beat would cover up a lost wake-up.
 */
#include "checkers.h"

/* What a worker may do in answer to one thing that a caller or a fault does. */
#define BURST 300

static int64_t stimulus_us;

void
check_note_stimulus(void)
{
	stimulus_us = sim.now_us;
	EACH_INSTANCE(instance)
	{
		instance->worker.turns = instance->worker.calls = 0;
	}
}

/* Making a directory anew takes pauses. A ticket that was deleted by hand may be missed a while. */
static bool
is_orderly(int lock)
{
	return setup.lock[lock].counter == 0 && ledger.tampered_us[lock] == 0;
}

/* A deferred try also waits for the earlier locks of its burst. */
static bool
waits_only_for_orderly(const Bid *bid)
{
	for (int lock = 0; bid->is_deferred && lock < bid->lock; lock++)
		if ((bid->backend->round.locks >> lock & 1) && !is_orderly(lock))
			return false;
	return is_orderly(bid->lock);
}

/* A refusal may have to wait for the ticket ahead to turn firm. */
void
check_outcome_is_prompt(const Bid *bid)
{
	int64_t since_us = zkl_later(bid->asked_us, ledger.changed_us[bid->lock]);
	int64_t allowed_us = ledger_prompt_us() + (bid->state == BID_HELD ? 0 : FIRM_WITHIN_US);

	REQUIRE(!ledger_calm_since(since_us) || !waits_only_for_orderly(bid) ||
				sim.now_us <= since_us + allowed_us,
			"liveness", "%s got its answer for lock %d after %d ms in which nothing happened",
			bid->name, bid->lock, (int) ((sim.now_us - since_us) / ZKL_MS));
}

/* While all who want a lock want it shared, none waits, whatever ticket serves the others. */
void
check_sharing(int lock)
{
	int64_t since_us = ledger.changed_us[lock];
	const Bid *waiter = NULL;

	if (sim.now_us <= since_us + ledger_prompt_us() || !ledger_calm_since(since_us) ||
		!is_orderly(lock))
		return;
	EACH_BID(bid, lock)
	{
		if (bid->state != BID_OVER && bid->mode != ZKL_SHARED)
			return;
		if (bid->state == BID_WAITING)
			waiter = bid;
	}
	REQUIRE(waiter == NULL, "sharing", "%s waits for lock %d, which is only shared", waiter->name,
			lock);
}

void
check_wait_was_short(const Backend *backend, const char *what)
{
	REQUIRE(!ledger_calm_since(backend->called_us) ||
				sim.now_us <= backend->called_us + ledger_prompt_us(),
			"liveness", "%s waited %d ms for %s", backend->name,
			(int) ((sim.now_us - backend->called_us) / ZKL_MS), what);
}

static bool
was_robbed(const Bid *bid)
{
	return bid != NULL && bid->node != NULL && bid->node->fate == FATE_ROBBED;
}

void
check_termination(const Backend *backend)
{
	bool has_cause = !ledger_calm_since(sim.now_us);

	for (int lock = 0; lock < setup.locks; lock++)
		has_cause |= was_robbed(backend->held[lock]) || was_robbed(backend->asked[lock]);
	REQUIRE(has_cause, "liveness", "%s was terminated without cause", backend->name);
}

void
check_worker_is_bounded(const Instance *instance)
{
	const Worker *worker = &instance->worker;
	int64_t gap_us = setup.timeout_us / 200;
	int64_t allowed;

	if (worker->turns <= BURST && worker->calls <= BURST)
		return;
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (setup.lock[lock].counter != 0)
			gap_us = ZKL_MS / 2;
	}
	allowed = BURST + (sim.now_us - stimulus_us) / gap_us;
	REQUIRE(worker->turns <= 2 * allowed && worker->calls <= allowed, "liveness",
			"%c's worker ran %d times and sent %d calls with nothing to do", instance->name,
			worker->turns, worker->calls);
}

void
check_progress(void)
{
	int64_t since_us = zkl_later(ledger.progress_us, ledger.disturbed_until_us);

	REQUIRE(sim.now_us < since_us + 2 * setup.slow_us + 5 * ZKL_SECOND, "liveness",
			"a call has hung since %d ms", (int) (ledger.progress_us / ZKL_MS));
}

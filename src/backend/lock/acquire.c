/*
 * acquire.c
 *	  Takes all of a call's locks and passes the gate with them, or undoes it all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/inval.h"

#include "backend/lock/acquire.h"
#include "backend/lock/errors.h"
#include "backend/lock/lock_wait.h"
#include "backend/lock/want.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/outage.h"

#define MAX_BURST 1024
#define BURST_GROWTH 8

static const ZklGate *gate;

void
zkl_acquire_set_gate(const ZklGate *given)
{
	gate = given;
}

static void
drop_wants(const ZklAcquisition *acquisition)
{
	for (int i = acquisition->count - 1; i >= 0; i--)
		zkl_want_drop(acquisition, &acquisition->wants[i]);
	zkl_wait_for_confirmations();
}

static void
drop_all(int code, Datum argument)
{
	const ZklAcquisition *acquisition = (const ZklAcquisition *) DatumGetPointer(argument);

	zkl_outage_limit(acquisition->outer_limit_us);
	zkl_lock_wait_end();
	drop_wants(acquisition);
}

/*
 * Queues for several locks at once, so that they share round trips, and keeps those before the
 * first that fails. They are still granted in order, which rules out deadlock, and ensures that one
 * of two competing tries wins.
 */
static int
take_burst(const ZklAcquisition *acquisition, ZklWant *wants, int count)
{
	int taken = 0;

	for (int i = 0; i < count; i++)
		taken += zkl_want_queue(acquisition, &wants[i], taken == i);
	while (taken < count && zkl_want_take_queued(acquisition, &wants[taken]))
		taken++;
	for (int i = count - 1; i >= taken; i--)
		zkl_want_drop(acquisition, &wants[i]);
	return taken;
}

static bool
take_all(const ZklAcquisition *acquisition)
{
	/* A try that fails often does so at its first lock, and should not have queued for all. */
	int burst = zkl_acquisition_is_try(acquisition) ? 1 : MAX_BURST;

	for (int next = 0; next < acquisition->count;)
	{
		int count = Min(burst, acquisition->count - next);
		int taken = count > 1 ? take_burst(acquisition, &acquisition->wants[next], count) : 0;

		next += taken;
		if (taken == 0 || taken < count)
		{
			if (!zkl_want_take(acquisition, &acquisition->wants[next++]))
				return false;
		}

		/* Sizing a burst by the last one's success bounds the tries wasted under contention. */
		burst =
			Min(taken == count || count == 1 ? BURST_GROWTH * burst : 2 * Max(taken, 1), MAX_BURST);
	}
	return true;
}

static ZklPlace *
place_of(const ZklWant *want)
{
	return &want->hold->request->ticket->place;
}

static bool
has_passed_gate(const ZklAcquisition *acquisition)
{
	for (int i = 0; i < acquisition->count; i++)
		if (place_of(&acquisition->wants[i])->current_database != MyDatabaseId)
			return false;
	return true;
}

/* A ticket that has lost its node starts over, behind other holders, and must not be marked. */
static void
note_passage(const ZklAcquisition *acquisition)
{
	zkl_step_begin();
	for (int i = 0; i < acquisition->count; i++)
		if (place_of(&acquisition->wants[i])->first_grant_us != 0)
			place_of(&acquisition->wants[i])->current_database = MyDatabaseId;
	zkl_step_end();
}

/* Takes the locks, and gives them up again for as long as the gate stays shut: see ZklGate. */
static bool
take_through_gate(const ZklAcquisition *acquisition, ZklTerms *terms, int64 timeout_us)
{
	ZklTerms given = *terms;
	ZklGateAttempt attempt = {.terms = &given, .began_us = zkl_now_us(), .timeout_us = timeout_us};

	for (; take_all(acquisition); attempt.failures++)
	{
		if (has_passed_gate(acquisition))
			return true;
		attempt.key = acquisition->wants[0].key;
		if (gate->await(&attempt, true))
		{
			note_passage(acquisition);
			return true;
		}
		drop_wants(acquisition);
		gate->await(&attempt, false);
		terms->waited_us = given.waited_us + zkl_now_us() - attempt.began_us;
	}
	return false;
}

bool
zkl_acquire(ZklKey *const *keys, int count, const ZklTerms *given, int64 timeout_us)
{
	ZklWant only;
	ZklTerms terms = *given;
	ZklAcquisition acquisition = {.terms = &terms, .count = count, .deadline_us = timeout_us};
	bool taken;

	zkl_holds_require_room(count);
	zkl_activity_refresh();
	acquisition.wants = count == 1 ? &only : palloc(count * sizeof(ZklWant));
	for (int i = 0; i < count; i++)
		acquisition.wants[i] = (ZklWant){.key = keys[i]};
	if (timeout_us != 0 && timeout_us != ZKL_NEVER)
	{
		acquisition.began_us = zkl_now_us();
		acquisition.deadline_us = acquisition.began_us + timeout_us;
	}
	acquisition.outer_limit_us =
		zkl_outage_narrow(timeout_us != 0 ? acquisition.deadline_us : ZKL_NEVER);
	PG_ENSURE_ERROR_CLEANUP(drop_all, PointerGetDatum(&acquisition));
	{
		taken = !terms.guards_no_data && gate->applies()
					? take_through_gate(&acquisition, &terms, timeout_us)
					: take_all(&acquisition);
		zkl_exit_if_terminated();

		/* The last holder may have changed the catalog. */
		AcceptInvalidationMessages();
	}
	PG_END_ENSURE_ERROR_CLEANUP(drop_all, PointerGetDatum(&acquisition));
	zkl_outage_limit(acquisition.outer_limit_us);
	if (!taken)
	{
		zkl_activity_count(timeout_us == 0 ? ZKL_COUNT_REFUSALS : ZKL_COUNT_TIMEOUTS, 1);
		drop_all(0, PointerGetDatum(&acquisition));
	}
	zkl_wait_for_confirmations();
	return taken;
}

int64
zkl_acquire_token(const ZklHold *hold)
{
	ZklRequest *request = hold->request;
	int64 began_us = zkl_now_us();

	zkl_request_want_token(zkl_step_begin(), request);
	zkl_step_end();
	while (request->token_state != ZKL_TOKEN_KNOWN)
	{
		if (request->token_state == ZKL_TOKEN_FAILED)
			zkl_error_outcome(ZKL_REJECTED, hold->key, hold->permits);
		zkl_exit_if_terminated();
		zkl_wait_for_reply(began_us);
	}
	zkl_exit_if_terminated();
	return request->token;
}

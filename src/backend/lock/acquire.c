/*
 * acquire.c
 *	  Asks the core for locks, waits for the outcomes, and undoes it all on failure.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/inval.h"

#include "backend/lock/acquire.h"
#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/lock/lock_wait.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/health.h"
#include "backend/zookeeper/outage.h"
#include "backend/zookeeper/root.h"
#include "shared/settings.h"

#define MAX_BURST 1024
#define BURST_GROWTH 8

/*
 * How long a burst waits behind somebody for one of its locks. Tries behind its other tickets wait
 * too, and after a second would take this instance for silent.
 */
#define BURST_PATIENCE_US (250 * ZKL_MS)

typedef enum Manner
{
	WAIT,
	TRY,
	DEFERRED_TRY
} Manner;

typedef struct Want
{
	const ZklKey *key;
	ZklHold *hold;		 /* from its reservation on */
	ZklRequest *request; /* until it is taken or dropped */
	bool is_taken;
} Want;

typedef struct Acquisition
{
	const ZklTerms *terms;
	Want *wants;
	int count;
	int64 began_us;
	int64 deadline_us;
	int64 outer_limit_us; /* see zkl_outage_limit */
} Acquisition;

static const ZklGate *gate;

void
zkl_acquire_set_gate(const ZklGate *given)
{
	gate = given;
}

static void
drop_request(Want *want)
{
	if (want->request == NULL)
		return;
	zkl_request_release(zkl_step_begin(), want->request);
	zkl_step_end();
	want->request = NULL;
}

/* A grant that raced the decision to give up is passed on by the same release. */
static void
drop(const Acquisition *acquisition, Want *want)
{
	drop_request(want);
	if (want->is_taken)
		zkl_holds_subtract(want->hold, acquisition->terms);
	else if (want->hold != NULL)
		zkl_holds_unreserve(want->hold, acquisition->terms);
	*want = (Want){.key = want->key};
}

static void
drop_wants(const Acquisition *acquisition)
{
	for (int i = acquisition->count - 1; i >= 0; i--)
		drop(acquisition, &acquisition->wants[i]);
	zkl_wait_for_confirmations();
}

static void
drop_all(int code, Datum argument)
{
	const Acquisition *acquisition = (const Acquisition *) DatumGetPointer(argument);

	zkl_outage_limit(acquisition->outer_limit_us);
	zkl_lock_wait_end();
	drop_wants(acquisition);
}

static void
ask(const Acquisition *acquisition, Want *want, Manner manner)
{
	ZklAsk ask = {.key = want->key,
				  .directory_len = want->hold->directory_len,
				  .mode = acquisition->terms->mode,
				  .permits = acquisition->terms->permits,
				  .is_try = manner != WAIT,
				  .is_deferred = manner == DEFERRED_TRY,
				  .overtakes = !zkl_settings.fair,
				  .linger_us = zkl_settings.linger_ms * ZKL_MS,
				  .upgrades = want->hold->request};
	int64 began_us = 0;

	for (;;)
	{
		ZklAdmission admission =
			zkl_request_ask(zkl_step_begin(), &zkl_slot->owner, &ask, &want->request);

		zkl_step_end();
		if (admission == ZKL_ADMITTED)
			return;
		if (admission != ZKL_CROWDED)
			zkl_error_no_room(admission);
		began_us = began_us ? began_us : zkl_now_us();
		zkl_outage_check(began_us, true);
		zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us, zkl_now_us() + ZKL_MS);
	}
}

/* Reserves the hold and makes a request, unless what the backend already holds covers the want. */
static void
start(const Acquisition *acquisition, Want *want, Manner manner)
{
	const ZklRequest *held;

	want->hold = zkl_holds_reserve(want->key, acquisition->terms);
	held = want->hold->request;
	if (want->hold->permits != acquisition->terms->permits)
		zkl_error_outcome(ZKL_PERMITS_DIFFER, want->key, acquisition->terms->permits);
	if (held != NULL && (held->mode == ZKL_EXCLUSIVE || held->mode == acquisition->terms->mode))
		return;
	zkl_root_require();
	zkl_health_require_one_ensemble();
	ask(acquisition, want, manner);
}

static bool
has_place_in_queue(const ZklRequest *request)
{
	bool has_place;

	zkl_step_begin();
	has_place = request->ticket == NULL || request->ticket->place.state == ZKL_TICKET_QUEUED;
	zkl_step_end();
	return has_place && zkl_shared->watchdog.has_started;
}

/* Returns when to look again. */
static int64
require_connection(int64 since_us, int64 now_us)
{
	zkl_health_require_one_ensemble();
	return zkl_outage_check(since_us, zkl_lease_grant_epoch(&zkl_shared->table->lease, now_us) ==
										  ZKL_NO_EPOCH);
}

/* Once it has a place in ZooKeeper's queue, a waiter outlasts any outage. */
static void
await_turn(const Acquisition *acquisition, const Want *want)
{
	int64 began_us = zkl_now_us();
	int64 check_us = began_us + Min(zkl_settings.connect_timeout_ms * ZKL_MS, ZKL_SECOND);

	zkl_lock_wait_begin(want->request, want->key, acquisition->terms, began_us);
	for (int64 now_us = began_us;
		 want->request->outcome == ZKL_WAITING && now_us < acquisition->deadline_us;
		 now_us = zkl_now_us())
	{
		int64 work_due_us = zkl_lock_wait_work(now_us);

		zkl_health_require_one_ensemble();
		if (now_us >= check_us)
			check_us = has_place_in_queue(want->request) ? ZKL_NEVER
														 : require_connection(began_us, now_us);
		zkl_wait(ZKL_WAIT_FOR_LOCK, began_us,
				 zkl_earlier(zkl_earlier(check_us, work_due_us), acquisition->deadline_us));
	}
	zkl_lock_wait_finish();
}

static ZklOutcome
await_outcome(const Acquisition *acquisition, const Want *want, bool is_try)
{
	int64 began_us;

	if (want->request == NULL)
		return ZKL_GRANTED;
	if (!is_try && want->request->outcome == ZKL_WAITING)
		await_turn(acquisition, want);
	if (want->request->outcome != ZKL_WAITING)
		return want->request->outcome;
	if (!is_try)
	{
		zkl_request_stop_waiting(zkl_step_begin(), want->request);
		zkl_step_end();
	}
	began_us = zkl_now_us();
	while (want->request->outcome == ZKL_WAITING)
		zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us, require_connection(began_us, zkl_now_us()));
	return want->request->outcome;
}

static void
take(const Acquisition *acquisition, Want *want)
{
	if (want->request != NULL)
		zkl_activity_count(
			want->request->is_first_grant ? ZKL_COUNT_ZOOKEEPER_GRANTS : ZKL_COUNT_LOCAL_GRANTS, 1);
	zkl_holds_add(want->hold, acquisition->terms, want->request);
	want->request = NULL;
	want->is_taken = true;
}

static void
warn_of_silence(const Want *want)
{
	ereport(WARNING,
			errmsg("zklock lock \"%s\" counts as held by instance \"%s\", which does not answer",
				   zkl_name_for_message(want->key), zkl_slot->owner.silent_instance),
			errhint("The lock moves on when that instance answers or its session expires."));
}

static bool
take_one(const Acquisition *acquisition, Want *want)
{
	for (;;)
	{
		bool is_try = acquisition->deadline_us <= acquisition->began_us;
		ZklOutcome outcome;

		start(acquisition, want, is_try ? TRY : WAIT);
		outcome = await_outcome(acquisition, want, is_try);
		if (outcome == ZKL_GRANTED)
			break;
		drop(acquisition, want);
		if (outcome == ZKL_REFUSED_BY_SILENCE)
			warn_of_silence(want);
		if (outcome == ZKL_REFUSED || outcome == ZKL_REFUSED_BY_SILENCE)
			return false;
		if (outcome != ZKL_ROOT_MISSING)
			zkl_error_outcome(outcome, want->key, acquisition->terms->permits);
		zkl_root_restore();
	}
	take(acquisition, want);
	return true;
}

/* Lets a deferred try proceed, and returns whether it is granted soon. */
static bool
is_granted_in_turn(const Want *want)
{
	int64 began_us = zkl_now_us();
	int64 give_up_us = ZKL_NEVER;

	if (want->request == NULL)
		return true;
	zkl_request_proceed(zkl_step_begin(), want->request);
	zkl_step_end();
	for (int64 now_us = began_us; want->request->outcome == ZKL_WAITING && now_us < give_up_us;
		 now_us = zkl_now_us())
	{
		int64 look_us = now_us + BURST_PATIENCE_US / 2;

		if (give_up_us == ZKL_NEVER && has_place_in_queue(want->request))
			give_up_us = look_us;
		zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us,
				 zkl_earlier(look_us, require_connection(began_us, now_us)));
	}
	return want->request->outcome == ZKL_GRANTED;
}

/*
 * Queues for several locks at once, so that they share round trips, and keeps those before the
 * first that fails. They are granted in their order. So that order still rules out deadlock, and of
 * two tries one wins.
 */
static int
take_burst(const Acquisition *acquisition, Want *wants, int count)
{
	int taken = 0;

	for (int i = 0; i < count; i++)
		start(acquisition, &wants[i], DEFERRED_TRY);
	for (; taken < count && is_granted_in_turn(&wants[taken]); taken++)
		take(acquisition, &wants[taken]);
	for (int i = count - 1; i >= taken; i--)
		drop(acquisition, &wants[i]);
	return taken;
}

static bool
take_all(const Acquisition *acquisition)
{
	/* A try that fails often does so at its first lock, and should not have queued for all. */
	int burst = acquisition->deadline_us <= acquisition->began_us ? 1 : MAX_BURST;

	for (int next = 0; next < acquisition->count;)
	{
		int count = Min(burst, acquisition->count - next);
		int taken = count > 1 ? take_burst(acquisition, &acquisition->wants[next], count) : 0;

		next += taken;
		if (taken == 0 || taken < count)
		{
			if (!take_one(acquisition, &acquisition->wants[next++]))
				return false;
		}

		/* Sizing a burst by the last one's success bounds the tries wasted under contention. */
		burst =
			Min(taken == count || count == 1 ? BURST_GROWTH * burst : 2 * Max(taken, 1), MAX_BURST);
	}
	return true;
}

static ZklPlace *
place_of(const Want *want)
{
	return &want->hold->request->ticket->place;
}

static bool
has_passed_gate(const Acquisition *acquisition)
{
	for (int i = 0; i < acquisition->count; i++)
		if (place_of(&acquisition->wants[i])->current_database != MyDatabaseId)
			return false;
	return true;
}

/* A ticket that has lost its node starts over, behind other holders, and must not be marked. */
static void
note_passage(const Acquisition *acquisition)
{
	zkl_step_begin();
	for (int i = 0; i < acquisition->count; i++)
		if (place_of(&acquisition->wants[i])->first_grant_us != 0)
			place_of(&acquisition->wants[i])->current_database = MyDatabaseId;
	zkl_step_end();
}

static bool
take_through_gate(const Acquisition *acquisition, ZklTerms *terms, int64 timeout_us)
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
	Want only;
	ZklTerms terms = *given;
	Acquisition acquisition = {.terms = &terms, .count = count, .deadline_us = timeout_us};
	bool taken;

	zkl_holds_require_room(count);
	zkl_activity_refresh();
	acquisition.wants = count == 1 ? &only : palloc(count * sizeof(Want));
	for (int i = 0; i < count; i++)
		acquisition.wants[i] = (Want){.key = keys[i]};
	if (timeout_us != 0 && timeout_us != ZKL_NEVER)
		acquisition.deadline_us += acquisition.began_us = zkl_now_us();
	acquisition.outer_limit_us = zkl_outage_limit(ZKL_NEVER);
	zkl_outage_limit(zkl_earlier(acquisition.outer_limit_us,
								 timeout_us != 0 ? acquisition.deadline_us : ZKL_NEVER));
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

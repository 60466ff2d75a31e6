/*
 * want.c
 *	  Asks the core for one lock, and waits for the outcome.
 */
#include "postgres.h"

#include "storage/proc.h"

#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/lock/lock_wait.h"
#include "backend/lock/want.h"
#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "backend/process/snapshot.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/health.h"
#include "backend/zookeeper/outage.h"
#include "backend/zookeeper/root.h"
#include "shared/settings.h"

typedef enum Manner
{
	WAIT,
	TRY,
	DEFERRED_TRY
} Manner;

static void
drop_request(ZklWant *want)
{
	if (want->request == NULL)
		return;
	zkl_request_release(zkl_step_begin(), want->request);
	zkl_step_end();
	want->request = NULL;
}

/* A grant that raced the decision to give up is passed on by the same release. */
void
zkl_want_drop(const ZklAcquisition *acquisition, ZklWant *want)
{
	drop_request(want);
	if (want->is_taken)
		zkl_holds_subtract(want->hold, acquisition->terms);
	else if (want->hold != NULL)
		zkl_holds_unreserve(want->hold, acquisition->terms);
	*want = (ZklWant){.key = want->key};
}

static void
ask(const ZklAcquisition *acquisition, ZklWant *want, Manner manner)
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

/* A root's first use waits for ZooKeeper before there is a request for lock_timeout to end. */
static void
require_root(void)
{
	int64 limit_us =
		zkl_outage_narrow(LockTimeout > 0 ? zkl_now_us() + LockTimeout * ZKL_MS : ZKL_NEVER);

	zkl_root_require();
	zkl_outage_limit(limit_us);
}

/* Reserves the hold and makes a request, unless what the backend already holds covers the want. */
static void
start(const ZklAcquisition *acquisition, ZklWant *want, Manner manner)
{
	const ZklRequest *held;

	want->hold = zkl_holds_reserve(want->key, acquisition->terms);
	held = want->hold->request;
	if (want->hold->permits != acquisition->terms->permits)
		zkl_error_outcome(ZKL_PERMITS_DIFFER, want->key, acquisition->terms->permits);
	if (held != NULL && (held->mode == ZKL_EXCLUSIVE || held->mode == acquisition->terms->mode))
		return;
	require_root();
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
await_turn(const ZklAcquisition *acquisition, const ZklWant *want)
{
	int64 began_us = zkl_now_us();
	int64 check_us = want->had_place
						 ? ZKL_NEVER
						 : began_us + Min(zkl_settings.connect_timeout_ms * ZKL_MS, ZKL_SECOND);

	zkl_drop_needless_snapshot();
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
await_outcome(const ZklAcquisition *acquisition, const ZklWant *want, bool is_try)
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
take(const ZklAcquisition *acquisition, ZklWant *want)
{
	if (want->request != NULL)
		zkl_activity_count(
			want->request->is_first_grant ? ZKL_COUNT_ZOOKEEPER_GRANTS : ZKL_COUNT_LOCAL_GRANTS, 1);
	zkl_holds_add(want->hold, acquisition->terms, want->request);
	want->request = NULL;
	want->is_taken = true;
}

static void
warn_of_silence(const ZklWant *want)
{
	ereport(WARNING,
			errmsg("zklock lock \"%s\" counts as held by instance \"%s\", which does not answer",
				   zkl_name_for_message(want->key), zkl_slot->owner.silent_instance),
			errhint("The lock moves on when that instance answers or its session expires."));
}

bool
zkl_want_take(const ZklAcquisition *acquisition, ZklWant *want)
{
	for (;;)
	{
		bool is_try = zkl_acquisition_is_try(acquisition);
		ZklOutcome outcome;

		start(acquisition, want, is_try ? TRY : WAIT);
		outcome = await_outcome(acquisition, want, is_try);
		if (outcome == ZKL_GRANTED)
			break;
		zkl_want_drop(acquisition, want);
		if (outcome == ZKL_REFUSED_BY_SILENCE)
			warn_of_silence(want);
		if (outcome == ZKL_REFUSED || outcome == ZKL_REFUSED_BY_SILENCE)
			return false;
		if (outcome == ZKL_ASK_AGAIN)
			want->had_place = true;
		else if (outcome == ZKL_ROOT_MISSING)
			zkl_root_restore();
		else
			zkl_error_outcome(outcome, want->key, acquisition->terms->permits);
	}
	take(acquisition, want);
	return true;
}

bool
zkl_want_queue(const ZklAcquisition *acquisition, ZklWant *want, bool is_next)
{
	start(acquisition, want, is_next ? TRY : DEFERRED_TRY);
	if (!is_next || (want->request != NULL && want->request->outcome != ZKL_GRANTED))
		return false;
	take(acquisition, want);
	return true;
}

bool
zkl_want_take_queued(const ZklAcquisition *acquisition, ZklWant *want)
{
	if (want->request != NULL)
	{
		zkl_request_proceed(zkl_step_begin(), want->request);
		zkl_step_end();
	}
	if (await_outcome(acquisition, want, true) != ZKL_GRANTED)
		return false;
	take(acquisition, want);
	return true;
}

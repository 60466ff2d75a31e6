/*
 * functions.c
 *	  The SQL functions that take and release locks and permits.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/timestamp.h"

#include "backend/lock/acquire.h"
#include "backend/lock/arguments.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"

typedef bool (*Taker)(FunctionCallInfo fcinfo, ZklScope scope, ZklMode mode, int64 timeout_us);

static bool
take_name(FunctionCallInfo fcinfo, const ZklTerms *terms, int64 timeout_us)
{
	ZklKey key;

	zkl_slot_attach();
	zkl_key_from_text(&key, PG_GETARG_TEXT_PP(0));
	return zkl_acquire(&(ZklKey *){&key}, 1, terms, timeout_us);
}

static bool
take_lock(FunctionCallInfo fcinfo, ZklScope scope, ZklMode mode, int64 timeout_us)
{
	return take_name(fcinfo, &(ZklTerms){.scope = scope, .mode = mode, .permits = 1}, timeout_us);
}

static bool
take_permit(FunctionCallInfo fcinfo, ZklScope scope, ZklMode mode, int64 timeout_us)
{
	int permits = PG_GETARG_INT32(1);

	if (permits < 1 || permits > ZKL_PERMITS_MAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a zklock semaphore cannot have %d permits", permits),
				errhint("Give a number from 1 to %d.", ZKL_PERMITS_MAX));
	return take_name(fcinfo,
					 &(ZklTerms){.scope = scope,
								 .mode = permits == 1 ? ZKL_EXCLUSIVE : mode,
								 .permits = permits},
					 timeout_us);
}

static bool
take_locks(FunctionCallInfo fcinfo, ZklScope scope, ZklMode mode, int64 timeout_us)
{
	ZklKey **keys;
	int count;

	zkl_slot_attach();
	keys = zkl_keys_from_array(PG_GETARG_ARRAYTYPE_P(0), &count);
	return zkl_acquire(keys, count, &(ZklTerms){.scope = scope, .mode = mode, .permits = 1},
					   timeout_us);
}

/*
 * The try functions are strict: a null argument gives null, which is not true. A waiting function
 * returns void and so cannot say that it locked nothing; it raises an error instead.
 */
static Datum
wait_for(FunctionCallInfo fcinfo, Taker take, ZklScope scope, ZklMode mode)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					i == 0 ? errmsg("zklock name is null") : errmsg("zklock permits are null"),
					errhint("Nothing was locked. Mind that joining a null to a text gives null."));
	take(fcinfo, scope, mode, ZKL_NEVER);
	PG_RETURN_VOID();
}

#define DEFINE_FUNCTION(name, result)                                                              \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		return (result);                                                                           \
	}

#define DEFINE_TRY(name, take, scope, mode, timeout)                                               \
	DEFINE_FUNCTION(name, BoolGetDatum(take(fcinfo, scope, mode, timeout)))

/* Defines the waiting function, the try without a timeout, and a try for each type of timeout. */
#define DEFINE_FAMILY(name, take, scope, mode)                                                     \
	DEFINE_FUNCTION(zk_##name, wait_for(fcinfo, take, scope, mode))                                \
	DEFINE_TRY(zk_try_##name, take, scope, mode, 0)                                                \
	DEFINE_TRY(zk_try_##name##_interval, take, scope, mode,                                        \
			   zkl_timeout_from_interval(PG_GETARG_INTERVAL_P(PG_NARGS() - 1)))                    \
	DEFINE_TRY(zk_try_##name##_bigint, take, scope, mode,                                          \
			   zkl_timeout_from_ms(PG_GETARG_INT64(PG_NARGS() - 1)))                               \
	DEFINE_TRY(zk_try_##name##_text, take, scope, mode,                                            \
			   zkl_timeout_from_text(PG_GETARG_TEXT_PP(PG_NARGS() - 1)))

DEFINE_FAMILY(lock, take_lock, ZKL_SCOPE_SESSION, ZKL_EXCLUSIVE)
DEFINE_FAMILY(lock_shared, take_lock, ZKL_SCOPE_SESSION, ZKL_SHARED)
DEFINE_FAMILY(lock_all, take_locks, ZKL_SCOPE_SESSION, ZKL_EXCLUSIVE)
DEFINE_FAMILY(acquire, take_permit, ZKL_SCOPE_SESSION, ZKL_PERMIT)
DEFINE_FAMILY(xact_lock, take_lock, ZKL_SCOPE_TRANSACTION, ZKL_EXCLUSIVE)
DEFINE_FAMILY(xact_lock_shared, take_lock, ZKL_SCOPE_TRANSACTION, ZKL_SHARED)
DEFINE_FAMILY(xact_lock_all, take_locks, ZKL_SCOPE_TRANSACTION, ZKL_EXCLUSIVE)
DEFINE_FAMILY(xact_acquire, take_permit, ZKL_SCOPE_TRANSACTION, ZKL_PERMIT)

static ZklHold *
find_hold(FunctionCallInfo fcinfo, ZklKey *key)
{
	zkl_slot_attach();
	zkl_key_from_text(key, PG_GETARG_TEXT_PP(0));
	zkl_exit_if_terminated();
	return zkl_holds_find(key);
}

static bool
release(FunctionCallInfo fcinfo, ZklMode mode)
{
	static const char *const kinds[] = {"exclusive lock", "shared lock", "permit of"};
	ZklKey key;
	ZklHold *hold = find_hold(fcinfo, &key);

	if (hold != NULL && (hold->permits == 1 || mode == ZKL_PERMIT) &&
		zkl_holds_subtract(
			hold, &(ZklTerms){.scope = ZKL_SCOPE_SESSION, .mode = mode, .permits = hold->permits}))
	{
		zkl_wait_for_confirmations();
		return true;
	}
	ereport(
		WARNING,
		errmsg("you don't own a zklock %s \"%s\"", kinds[mode], zkl_name_for_message(&key)),
		hold != NULL
			? errhint(
				  "It is held in another mode, by a pg_advisory function, or until the transaction ends.")
			: 0);
	return false;
}

DEFINE_FUNCTION(zk_unlock, BoolGetDatum(release(fcinfo, ZKL_EXCLUSIVE)))
DEFINE_FUNCTION(zk_unlock_shared, BoolGetDatum(release(fcinfo, ZKL_SHARED)))
DEFINE_FUNCTION(zk_release, BoolGetDatum(release(fcinfo, ZKL_PERMIT)))

PG_FUNCTION_INFO_V1(zk_unlock_all);
Datum
zk_unlock_all(PG_FUNCTION_ARGS)
{
	zkl_slot_attach();
	zkl_exit_if_terminated();
	zkl_holds_release_session(ZKL_SCOPE_SESSION);
	zkl_wait_for_confirmations();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(zk_token);
Datum
zk_token(PG_FUNCTION_ARGS)
{
	ZklKey key;
	const ZklHold *hold = find_hold(fcinfo, &key);

	if (hold == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("you don't own zklock lock \"%s\"", zkl_name_for_message(&key)),
			errhint(
				"Take the lock first. Without BEGIN, a transaction lock ends with its statement."));
	PG_RETURN_INT64(zkl_acquire_token(hold));
}

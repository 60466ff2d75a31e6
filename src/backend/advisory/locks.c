/*
 * locks.c
 *	  Takes and releases PostgreSQL's advisory lock and zklock's together, or neither.
 *
 * A wait takes PostgreSQL's lock first, so local queueing, upgrades and pg_locks are PostgreSQL's.
 * A try takes zklock's first. Otherwise it would hold PostgreSQL's lock for a round trip, or a
 * whole outage, and other local tries would be refused by somebody who may never get the lock.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/resowner.h"

#include "backend/advisory/locks.h"
#include "backend/advisory/names.h"
#include "backend/advisory/settings.h"
#include "backend/lock/acquire.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "backend/process/wait.h"
#include "shared/compat.h"

typedef struct Call
{
	const LOCKTAG *tag;
	ZklTerms terms;
	ZklKey *key;
} Call;

static LOCKMODE
postgres_mode(const Call *call)
{
	return call->terms.mode == ZKL_SHARED ? ShareLock : ExclusiveLock;
}

static bool
is_for_session(const Call *call)
{
	return call->terms.scope != ZKL_SCOPE_TRANSACTION;
}

/*
 * A cursor owns the locks that its query takes, and may outlive the current savepoint. zklock's
 * lock belongs to the savepoint, so PostgreSQL's is given to that too. An abort resets the owner.
 */
static bool
take_beside_zklock(const Call *call, bool is_try)
{
	ResourceOwner caller = CurrentResourceOwner;
	LockAcquireResult result;

	CurrentResourceOwner = CurTransactionResourceOwner;
	result = LockAcquire(call->tag, postgres_mode(call), is_for_session(call), is_try);
	CurrentResourceOwner = caller;
	return result != LOCKACQUIRE_NOT_AVAIL;
}

static void
release_zklock(const Call *call, ZklHold *hold)
{
	zkl_holds_subtract(hold, &call->terms);
	zkl_wait_for_confirmations();
}

static void
wait_for_both(Call *call)
{
	int64 began_us = LockTimeout > 0 ? zkl_now_us() : 0;

	take_beside_zklock(call, false);
	call->terms.waited_us = began_us != 0 ? zkl_now_us() - began_us : 0;
	PG_TRY();
	{
		zkl_acquire(&call->key, 1, &call->terms, ZKL_NEVER);
	}
	PG_CATCH();
	{
		/* A transaction lock goes with the abort. */
		if (is_for_session(call))
			LockRelease(call->tag, postgres_mode(call), true);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

static bool
try_for_both(const Call *call)
{
	volatile bool is_taken = false;

	if (!zkl_acquire(&call->key, 1, &call->terms, 0))
		return false;
	PG_TRY();
	{
		is_taken = take_beside_zklock(call, true);
	}
	PG_FINALLY();
	{
		if (!is_taken)
			release_zklock(call, zkl_holds_find_exactly(call->key));
	}
	PG_END_TRY();
	return is_taken;
}

static ZklHold *
find_session_hold(const Call *call)
{
	return zkl_holds_has_advisory_session_locks()
			   ? zkl_advisory_find_session_hold(call->tag, call->terms.mode)
			   : NULL;
}

/*
 * With "local", a session lock that is held across instances already is counted there once more.
 * Else its next unlock would let the other instances in, while this backend still held it.
 */
static bool
take_locally(Call *call, bool is_try)
{
	const ZklHold *hold = is_for_session(call) ? find_session_hold(call) : NULL;

	if (hold == NULL)
		return LockAcquire(call->tag, postgres_mode(call), is_for_session(call), is_try) !=
			   LOCKACQUIRE_NOT_AVAIL;
	call->key = hold->key;
	wait_for_both(call);
	return true;
}

static bool
take(Call call, bool is_try)
{
	ZklKey key;

	if (zkl_advisory_reach == ZKL_ADVISORY_LOCAL)
		return take_locally(&call, is_try);
	zkl_advisory_settings_require_usable();
	if (IsParallelWorker())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a parallel worker cannot take a cluster-wide advisory lock"),
				errhint("Mark the function that takes it PARALLEL RESTRICTED."));
	zkl_slot_attach();
	zkl_advisory_key(&key, call.tag);
	call.key = &key;
	if (is_try)
		return try_for_both(&call);
	wait_for_both(&call);
	return true;
}

/* PostgreSQL warns, and says false, if the lock is not held. */
static bool
release(const Call *call)
{
	ZklHold *hold = find_session_hold(call);
	bool was_held;

	zkl_exit_if_terminated();
	if (hold != NULL)
		zkl_holds_subtract(hold, &call->terms);
	was_held = LockRelease(call->tag, postgres_mode(call), true);
	zkl_wait_for_confirmations();
	return was_held;
}

static bool
release_all(void)
{
	zkl_exit_if_terminated();
	zkl_holds_release_advisory_session_locks();
	zkl_wait_for_confirmations();
	return true;
}

bool
zkl_advisory_call(const ZklOriginal *original, const LOCKTAG *tag)
{
	Call call = {.tag = tag,
				 .terms = {.scope = original->scope, .mode = original->mode, .permits = 1}};

	switch (original->action)
	{
		case ZKL_ADVISORY_WAIT:
			return take(call, false);
		case ZKL_ADVISORY_TRY:
			return take(call, true);
		case ZKL_ADVISORY_UNLOCK:
			return release(&call);
		case ZKL_ADVISORY_UNLOCK_ALL:
			return release_all();
	}
	pg_unreachable();
}

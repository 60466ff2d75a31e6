/*
 * nonce.c
 *	  Creates the nonce, an ephemeral znode with a random name, under any root that works.
 *
 * Each connection needs a new nonce. An older znode would prove nothing, because a server that left
 * its ensemble at a restart still has all the older znodes.
 */
#include "postgres.h"

#include "shared/state.h"
#include "worker/ensemble/nonce.h"
#include "worker/lock/roots.h"
#include "worker/zookeeper/client.h"

#define FIRST_PAUSE_US (50 * ZKL_MS)
#define PAUSE_DOUBLINGS 7

typedef enum State
{
	MISSING,
	PLACING,
	PLACED
} State;

static State state;
static int refusals;
static int64 retry_us;
static char root[ZKL_ROOT_MAX + 1];
static char full_path[ZKL_ROOT_MAX + sizeof(zkl_saved->nonce)];
static uint64 number;
static int verifications; /* those that still await a reply */

void
zkl_nonce_forget(void)
{
	state = MISSING;
	refusals = 0;
	retry_us = 0;
}

const char *
zkl_nonce_path(void)
{
	return state == PLACED && verifications == 0 ? full_path : NULL;
}

bool
zkl_nonce_is_refused(void)
{
	const ZklStatusBoard *status = &zkl_shared->status;

	return state == MISSING &&
		   (refusals > 0 || (status->roots_added == 0 && !zkl_roots_is_checking()));
}

static void
send_op(ZklVerb verb, ZklCallback callback)
{
	zkl_client_send(&(ZklOp){.verb = verb, .path = zkl_saved->nonce, .version = ZKL_ANY_VERSION},
					NULL, callback, NULL);
}

/* The root may have been deleted. The next attempt is under the next root. */
static void
try_root_again(int64 now_us)
{
	zkl_roots_prepare(root, NULL, NULL);
	retry_us = now_us + (FIRST_PAUSE_US << Min(refusals, PAUSE_DOUBLINGS));
	refusals++;
}

static void
on_created(const ZklReply *reply, void *argument)
{
	if (reply->lost)
		return;
	state = reply->status == ZKL_OK ? PLACED : MISSING;
	if (state == PLACED)
		return;

	try_root_again(zkl_now_us());
}

/*
 * The saved path is overwritten only after the previous nonce has been deleted, so that a session
 * never has two nonces.
 */
static void
create(const ZklReply *deleted, void *argument)
{
	uint64 random;

	if (deleted != NULL && deleted->lost)
		return;
	if (!pg_strong_random(&random, sizeof(random)))
		random = (uint64) zkl_now_us();
	snprintf(zkl_saved->nonce, sizeof(zkl_saved->nonce), "%s/%%nonce-%016llx", root,
			 (unsigned long long) random);
	snprintf(full_path, sizeof(full_path), "%s%s", zkl_saved->chroot, zkl_saved->nonce);
	send_op(ZKL_VERB_CREATE_EPHEMERAL, on_created);
}

/*
 * Takes the root of a lock in the table. Known roots are forgotten when a session ends, and a
 * waiter that has outlasted the session does not ask for its root to be prepared again.
 */
static bool
take_a_waiters_root(void)
{
	const ZklTable *table = zkl_step_begin()->table;
	const ZklLock *lock = zkl_list_is_empty(&table->locks) ? NULL : (ZklLock *) table->locks.prev;

	if (lock != NULL)
		snprintf(root, sizeof(root), "%.*s", lock->key.root_len, lock->key.bytes);
	zkl_step_end();
	return lock != NULL;
}

int64
zkl_nonce_place(int64 now_us)
{
	const ZklStatusBoard *status = &zkl_shared->status;

	if (state != MISSING)
		return ZKL_NEVER;
	if (now_us < retry_us)
		return retry_us;
	if (status->roots_added == 0)
	{
		if (!status->root.is_known || !take_a_waiters_root())
			return ZKL_NEVER;
		try_root_again(now_us);
		return retry_us;
	}
	state = PLACING;
	number++;
	strlcpy(root, status->roots[refusals % Min(status->roots_added, ZKL_KNOWN_ROOTS)],
			sizeof(root));
	if (zkl_saved->nonce[0] != '\0')
		send_op(ZKL_VERB_DELETE, create);
	else
		create(NULL, NULL);
	return ZKL_NEVER;
}

static void
on_checked(const ZklReply *reply, void *argument)
{
	verifications--;
	if (state == PLACED && (reply->lost || reply->status == ZKL_NO_NODE))
		state = MISSING;
}

void
zkl_nonce_verify(void)
{
	verifications++;
	send_op(ZKL_VERB_CHECK, on_checked);
}

uint64
zkl_nonce_number(void)
{
	return number;
}

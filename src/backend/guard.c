/*
 * guard.c
 *	  Checks the lease on the backend's side, and words the message that it dies with.
 *
 * The watchdog ends a holder with SIGTERM, which works in every state that a backend can be in.
 * The FATAL that follows is rewritten on its way out.
 */
#include "postgres.h"

#include "common/string.h"
#include "storage/ipc.h"

#include "backend/activity.h"
#include "backend/arguments.h"
#include "backend/guard.h"
#include "backend/holds.h"
#include "backend/slot.h"
#include "core/request.h"

static emit_log_hook_type previous_log_hook;

static char *
name_of(const ZklHold *hold)
{
	return hold != NULL ? zkl_name_for_message(hold->key) : "?";
}

static void
explain_loss(ErrorData *error)
{
	const ZklLock *vanished = zkl_slot->owner.vanished;
	uint32 epoch = zkl_slot->owner.epoch;
	bool has_lease = epoch == zkl_lease_epoch(&zkl_shared->table->lease, zkl_now_us());

	zkl_activity_count(ZKL_COUNT_LOST_LOCKS, zkl_slot->owner.held);
	error->sqlerrcode = ERRCODE_ZKLOCK_LOST;
	error->message =
		psprintf("terminating connection because zklock lost lock \"%s\"",
				 vanished ? zkl_name_for_message(&vanished->key) : name_of(zkl_holds_oldest()));
	if (epoch == ZKL_LOST_EPOCH)
		error->detail = pstrdup("Several of its tickets are gone from ZooKeeper.");
	else if (vanished && has_lease)
		error->detail = pstrdup("Its ticket was deleted from ZooKeeper.");
	else
		error->detail =
			pstrdup("This instance could not prove that its ZooKeeper session is alive.");
	error->hint = pstrdup("Another instance may have the lock now. Reconnect and take it again.");
}

static void
explain_overstay(ErrorData *error)
{
	error->sqlerrcode = ERRCODE_ZKLOCK_OVERSTAYED;
	error->message = psprintf("terminating connection because it held zklock lock \"%s\" too long",
							  name_of(zkl_holds_most_overdue()));
	error->detail = pstrdup("The lock was taken under \"zklock.max_hold_time\".");
	error->hint = pstrdup("Release it sooner, or raise that setting.");
}

static void
explain_termination(ErrorData *error)
{
	if (error->elevel == FATAL && error->sqlerrcode == ERRCODE_ADMIN_SHUTDOWN && zkl_slot != NULL)
	{
		switch ((ZklDoom) zkl_slot->doom)
		{
			case ZKL_DOOM_LOST:
				explain_loss(error);
				break;
			case ZKL_DOOM_OVERSTAYED:
				explain_overstay(error);
				break;
			case ZKL_DOOM_ORDERED:
				error->detail = pstrdup("zk_terminate_holder was called for a lock that it held.");
				break;
			case ZKL_DOOM_NONE:
			case ZKL_DOOM_SHUTDOWN:
				break;
		}

		/* A conversion that fails would take the place of the reason. */
		if (zkl_slot->doom != ZKL_DOOM_NONE && error->context != NULL &&
			zkl_client_needs_conversion() && !pg_is_ascii(error->context))
			error->context = NULL;
	}
	if (previous_log_hook)
		previous_log_hook(error);
}

void
zkl_guard_install(void)
{
	previous_log_hook = emit_log_hook;
	emit_log_hook = explain_termination;
}

void
zkl_guard_check(void)
{
	/* Refusing the commit that drops temporary tables at exit would orphan them. */
	if (zkl_slot == NULL || zkl_slot->owner.epoch == ZKL_NO_EPOCH || proc_exit_inprogress)
		return;
	if (zkl_owner_has_lost(zkl_shared->table, &zkl_slot->owner, zkl_now_us()))
		zkl_slot->doom = ZKL_DOOM_LOST;
	if (zkl_slot->doom != ZKL_DOOM_NONE)
		ereport(FATAL, errcode(ERRCODE_ADMIN_SHUTDOWN),
				errmsg("terminating connection due to administrator command"));
}

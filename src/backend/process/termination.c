/*
 * termination.c
 *	  Checks the lease on the backend's side, and words the message that it dies with.
 *
 * The watchdog ends a holder with SIGTERM, which works in every state that a backend can be in.
 * The FATAL that follows is rewritten on its way out. There can be a second FATAL, if sending the
 * first is interrupted.
 */
#include "postgres.h"

#include "common/string.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#include "backend/lock/arguments.h"
#include "backend/lock/hold_time.h"
#include "backend/lock/holds.h"
#include "backend/lock/hooks.h"
#include "backend/process/activity.h"
#include "backend/process/frontend.h"
#include "backend/process/slot.h"
#include "backend/process/termination.h"
#include "core/lock/request.h"

static emit_log_hook_type previous_log_hook;

/* An error, such as that of a program that was killed, can release the hold before the FATAL. */
static char *
name_of(const ZklHold *hold)
{
	const ZklKey *key = hold != NULL ? hold->key : zkl_holds_last_released();

	return key != NULL ? zkl_name_for_message(key) : "?";
}

static const char *
describe_session_end(uint32 epoch)
{
	const ZklStatusBoard *status = &zkl_shared->status;

	switch (status->ended_epoch == epoch ? status->ended_by : ZKL_SESSION_UNPROVEN)
	{
		case ZKL_SESSION_UNKNOWN_TO_SERVER:
			return "ZooKeeper does not know this instance's session: it has lost its data, or "
				   "\"zklock.hosts\" now names another ensemble.";
		case ZKL_SESSION_OTHER_CHROOT:
			return "The chroot in \"zklock.hosts\" was changed.";
		case ZKL_SESSION_IN_TWO_ENSEMBLES:
			return "The servers in \"zklock.hosts\" have turned out not to be one ensemble.";
		case ZKL_SESSION_UNPROVEN:
			break;
	}
	return "This instance could not prove that its ZooKeeper session is alive.";
}

static void
explain_loss(ErrorData *error)
{
	static bool is_counted;
	const ZklLock *vanished = zkl_slot->owner.vanished;
	uint32 epoch = zkl_slot->owner.epoch;
	bool has_lease = epoch == zkl_lease_epoch(&zkl_shared->table->lease, zkl_now_us());

	if (!is_counted)
		zkl_activity_count(ZKL_COUNT_LOST_LOCKS, zkl_slot->owner.held);
	is_counted = true;
	error->sqlerrcode = ERRCODE_ZKLOCK_LOST;
	error->message =
		psprintf("terminating connection because zklock lost lock \"%s\"",
				 vanished ? zkl_name_for_message(&vanished->key) : name_of(zkl_holds_oldest()));
	if (epoch == ZKL_LOST_EPOCH)
		error->detail = pstrdup("Several of its tickets are gone from ZooKeeper.");
	else if (vanished && has_lease)
		error->detail = pstrdup("Its ticket was deleted from ZooKeeper.");
	else
		error->detail = pstrdup(describe_session_end(epoch));
	error->hint = pstrdup("Another instance may have the lock now. Reconnect and take it again.");
}

static void
explain_long_hold(ErrorData *error)
{
	error->sqlerrcode = ERRCODE_ZKLOCK_HELD_TOO_LONG;
	error->message = psprintf("terminating connection because it held zklock lock \"%s\" too long",
							  name_of(zkl_hold_time_earliest()));
	error->detail = pstrdup("The lock was taken under \"zklock.max_hold_time\".");
	error->hint = pstrdup("Release it sooner, or raise that setting.");
}

/* Only the log says who asked, since the views also hide other roles from most users. */
static void
explain_terminate_request(ErrorData *error)
{
	const ZklTerminateRequest *request = &zkl_slot->terminate_request;
	const char *name = zkl_name_for_message(&request->key);

	error->detail = psprintf("zk_terminate_holder was called for lock \"%s\".", name);
	if (request->asker_len > 0)
		error->detail_log = psprintf("zk_terminate_holder was called for lock \"%s\" by %s.", name,
									 zkl_text_for_message(request->asker, request->asker_len));
}

static void
explain_termination(ErrorData *error)
{
	if (error->elevel == FATAL && error->sqlerrcode == ERRCODE_ADMIN_SHUTDOWN && zkl_slot != NULL)
	{
		switch ((ZklTerminationReason) zkl_slot->termination)
		{
			case ZKL_TERMINATED_LOST_LOCK:
				explain_loss(error);
				break;
			case ZKL_TERMINATED_HELD_TOO_LONG:
				explain_long_hold(error);
				break;
			case ZKL_TERMINATED_ON_REQUEST:
				explain_terminate_request(error);
				break;
			case ZKL_NOT_TERMINATED:
			case ZKL_TERMINATED_AT_SHUTDOWN:
				break;
		}

		/* If converting the context failed, that error would replace the termination reason. */
		if (zkl_slot->termination != ZKL_NOT_TERMINATED && error->context != NULL &&
			zkl_client_needs_conversion() && !pg_is_ascii(error->context))
			error->context = NULL;
	}
	zkl_hooks_report(error);
}

static void
on_report(ErrorData *error)
{
	explain_termination(error);
	if (previous_log_hook)
		previous_log_hook(error);
}

static void
on_report_not_to_be_logged(ErrorData *error)
{
	explain_termination(error);
	if (error->elevel < PANIC)
		error->output_to_server = false;
}

/*
 * PostgreSQL calls emit_log_hook only for reports that are to be logged. So if log_min_messages
 * would hide the FATAL, a backend that is about to exit lowers the setting, and itself keeps the
 * report from the log and from other hooks.
 */
static void
expect_fatal(void)
{
	if (log_min_messages <= FATAL)
		return;
	emit_log_hook = on_report_not_to_be_logged;
	log_min_messages = FATAL;
}

void
zkl_termination_install(void)
{
	previous_log_hook = emit_log_hook;
	emit_log_hook = on_report;
}

/* A signal alone does not end a write to the client while an error is handled, or during exit. */
void
zkl_termination_handle_sigterm(void)
{
	if (ProcDiePending)
		expect_fatal();
	if (zkl_slot != NULL && zkl_slot->termination != ZKL_NOT_TERMINATED &&
		zkl_now_us() - zkl_slot->terminated_us >= ZKL_SIGNAL_AGAIN_US)
		zkl_frontend_hang_up_if_full();
}

/* Not inlined, so that a backend that holds nothing pays only for the caller's test. */
static pg_noinline void
check_holder(void)
{
	if (zkl_owner_has_lost(zkl_shared->table, &zkl_slot->owner, zkl_now_us()))
		zkl_slot_terminate(zkl_slot, ZKL_TERMINATED_LOST_LOCK, zkl_now_us());
	if (zkl_slot->termination == ZKL_NOT_TERMINATED)
		return;
	expect_fatal();
	ereport(FATAL, errcode(ERRCODE_ADMIN_SHUTDOWN),
			errmsg("terminating connection due to administrator command"));
}

void
zkl_exit_if_terminated(void)
{
	/* Refusing the commit that drops temporary tables at exit would orphan them. */
	if (zkl_slot != NULL && zkl_slot->owner.epoch != ZKL_NO_EPOCH && !proc_exit_inprogress)
		check_holder();
}

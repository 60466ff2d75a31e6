/*
 * wait.c
 *	  The backend's latch waits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "backend/lock/errors.h"
#include "backend/process/slot.h"
#include "backend/process/wait.h"
#include "core/lock/request.h"
#include "shared/compat.h"

#define CONFIRMATION_US (2 * ZKL_SECOND)

/* Enough for a healthy ZooKeeper, so that a cancel that meets a commit leaves no job in doubt. */
#define AFTER_INTERRUPT_US (200 * ZKL_MS)

/* The older a wait, the less often it checks that its client is still there. */
#define CLIENT_POLL_MIN_US (250 * ZKL_MS)
#define CLIENT_POLL_MAX_US (10 * ZKL_SECOND)

static const char *const wait_names[] = {"ZklockLock", "ZklockZooKeeper", "ZklockReplication"};
static uint32 wait_events[lengthof(wait_names)];

static void
sleep_until(uint32 event, int64 now_us, int64 until_us)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 zkl_wait_ms(now_us, until_us), event);
	ResetLatch(MyLatch);
}

void
zkl_wait(ZklWaitKind kind, int64 began_us, int64 until_us)
{
	int64 now_us = zkl_now_us();
	int64 poll_us =
		now_us + Min(Max((now_us - began_us) / 8, CLIENT_POLL_MIN_US), CLIENT_POLL_MAX_US);

	if (wait_events[kind] == 0)
		wait_events[kind] = zkl_wait_event(wait_names[kind]);

	/* A caller without a snapshot must not hold up vacuum just because it has read the catalog. */
	InvalidateCatalogSnapshotConditionally();

	/*
	 * Taking an interrupt can reset the latch, so the caller must check its condition again before
	 * any sleep. A pending interrupt may have used up its wake-up already, so there is no sleep
	 * then.
	 */
	if (!INTERRUPTS_PENDING_CONDITION() || !INTERRUPTS_CAN_BE_PROCESSED())
		sleep_until(wait_events[kind], now_us, zkl_earlier(until_us, poll_us));
	if (MyProcPort != NULL && zkl_now_us() - began_us >= CLIENT_POLL_MIN_US &&
		!pq_check_connection())
	{
		ClientConnectionLost = true;
		InterruptPending = true;
	}
	CHECK_FOR_INTERRUPTS();
}

/*
 * A quiet wait cannot take an interrupt, which therefore stays pending. All of the statement's
 * quiet waits then share one short deadline.
 */
static int64
interrupt_deadline(int64 now_us)
{
	static TimestampTz statement;
	static int64 deadline_us = ZKL_NEVER;

	if (!QueryCancelPending && !ProcDiePending)
		deadline_us = ZKL_NEVER;
	else if (deadline_us == ZKL_NEVER || statement != GetCurrentStatementStartTimestamp())
	{
		statement = GetCurrentStatementStartTimestamp();
		deadline_us = now_us + AFTER_INTERRUPT_US;
	}
	return deadline_us;
}

/* Exiting on the postmaster's death would try to abort a transaction that has committed. */
bool
zkl_wait_quietly(int64 until_us)
{
	int64 now_us = zkl_now_us();
	int events;

	until_us = zkl_earlier(until_us, interrupt_deadline(now_us));
	if (now_us >= until_us)
		return false;
	events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH,
					   zkl_wait_ms(now_us, until_us),
					   Max(wait_events[ZKL_WAIT_FOR_ZOOKEEPER], PG_WAIT_EXTENSION));
	ResetLatch(MyLatch);
	return (events & WL_POSTMASTER_DEATH) == 0;
}

bool
zkl_wait_lacks_confirmations(void)
{
	return zkl_slot != NULL && (zkl_slot->owner.unconfirmed > 0 || zkl_slot->call.pipelined > 0);
}

void
zkl_wait_for_confirmations(void)
{
	int64 deadline_us;

	if (!zkl_wait_lacks_confirmations() || proc_exit_inprogress)
		return;
	deadline_us = zkl_now_us() + CONFIRMATION_US;
	while (zkl_wait_lacks_confirmations() && zkl_wait_quietly(deadline_us))
		continue;

	/* A wake-up meant for something else may have been swallowed. */
	SetLatch(MyLatch);
	if (zkl_slot->owner.unconfirmed == 0)
		return;
	zkl_step_begin();
	zkl_owner_stop_awaiting(&zkl_slot->owner);
	zkl_step_end();
	zkl_warn_unconfirmed("ZooKeeper has not confirmed the release of a zklock lock", NULL,
						 "Other instances see it as held until it has, or the session has expired.",
						 NULL);
}

static void
wait_before_ready_message(void *is_registered)
{
	*(bool *) is_registered = false;
	zkl_wait_for_confirmations();
}

/* PostgreSQL resets MessageContext after each message, before it tells the client it is ready. */
void
zkl_wait_for_confirmations_later(void)
{
	static bool is_registered;
	static MemoryContextCallback callback = {.func = wait_before_ready_message,
											 .arg = &is_registered};

	if (is_registered || MessageContext == NULL || !zkl_wait_lacks_confirmations())
		return;
	MemoryContextRegisterResetCallback(MessageContext, &callback);
	is_registered = true;
}

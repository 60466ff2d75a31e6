/*
 * watchdog.c
 *	  The process that ends holders when the lease runs out.
 *
 * It uses no network and waits for no lock, so that nothing which stalls the worker stalls it.
 */
#include "postgres.h"

#include "storage/pmsignal.h"

#include "shared/compat.h"
#include "worker/process.h"
#include "worker/watchdog/holders.h"
#include "worker/watchdog/slow_exit.h"

/* A latch's timeout does not count time while the machine is suspended, so naps are short. */
#define LONGEST_NAP_US ZKL_SECOND
#define NAPS_PER_TIMEOUT 10
#define NAPS_TILL_DEAD 3

#define CLIENT_CHECK_US (4 * ZKL_SECOND)
#define LAST_HOLDERS_POLL_US (5 * ZKL_MS)

/*
 * How long to keep ending holders after the postmaster has died. There has to be a limit, since no
 * new postmaster can start while this process lives.
 */
#define AFTER_POSTMASTER_US (10 * ZKL_SECOND)

static void
declare_dead(int code, Datum argument)
{
	zkl_shared->table->lease.watchdog_until_us = 0;
}

static int64
keep_watch(int64 now_us)
{
	ZklLease *lease = &zkl_shared->table->lease;
	int64 timeout_us = lease->timeout_us;
	int64 nap_us =
		timeout_us > 0 ? Min(timeout_us / NAPS_PER_TIMEOUT, LONGEST_NAP_US) : LONGEST_NAP_US;
	int64 wake_us;

	/*
	 * With ZKL_NEVER here, a backend that sets a hold deadline during the scan below wakes us, so
	 * the deadline cannot be missed.
	 */
	zkl_shared->watchdog_wakes_us = ZKL_NEVER;
	wake_us = zkl_earlier(zkl_holders_end_overdue(now_us), now_us + nap_us);
	zkl_shared->watchdog_wakes_us = wake_us;

	/* If the watchdog counted as dead until now, grants have been waiting for it. */
	if (atomic_exchange(&lease->watchdog_until_us, now_us + NAPS_TILL_DEAD * nap_us) <= now_us)
		zkl_process_wake(&zkl_shared->worker);
	return wake_us;
}

static void
check_clients(int64 now_us)
{
	static int64 due_us;

	if (now_us < due_us)
		return;
	due_us = now_us + CLIENT_CHECK_US;
	zkl_holders_check_clients();
}

/*
 * Ends all holders, at shutdown or after the postmaster's death. Without the postmaster, a busy
 * backend would keep running, with no worker to keep the session alive.
 */
static void
end_last_holders(void)
{
	int64 give_up_us = ZKL_NEVER;

	declare_dead(0, 0);
	for (int64 now_us = zkl_now_us(); now_us < give_up_us; now_us = zkl_now_us())
	{
		if (give_up_us == ZKL_NEVER && !PostmasterIsAliveInternal())
		{
			zkl_lease_end(&zkl_shared->table->lease);
			give_up_us = now_us + AFTER_POSTMASTER_US;
		}
		if (zkl_holders_end_all(give_up_us == ZKL_NEVER ? ZKL_TERMINATED_AT_SHUTDOWN
														: ZKL_TERMINATED_LOST_LOCK) == 0)
			break;
		zkl_slow_exit_notice();

		/* The worker cannot log any more, and every holder has been signalled, so log here. */
		if (give_up_us != ZKL_NEVER)
			zkl_slow_exit_report(now_us);
		pg_usleep(LAST_HOLDERS_POLL_US);
	}
}

void
zkl_watchdog_main(Datum argument)
{
	uint32 wait_event;

	zkl_process_start(&zkl_shared->watchdog);
	on_shmem_exit(declare_dead, 0);
	wait_event = zkl_wait_event("ZklockWatchdogMain");
	while (!zkl_process_is_shutting_down())
	{
		int64 now_us = zkl_now_us();
		int64 wake_us = keep_watch(now_us);

		zkl_slow_exit_notice();
		check_clients(now_us);
		if (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH,
					  zkl_wait_ms(zkl_now_us(), wake_us), wait_event) &
			WL_POSTMASTER_DEATH)
			break;
		ResetLatch(MyLatch);
		zkl_process_take_signals(NULL);
	}
	end_last_holders();
	proc_exit(1);
}

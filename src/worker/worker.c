/*
 * worker.c
 *	  The event loop of the process that owns the ZooKeeper session.
 */
#include "postgres.h"

#include <signal.h>
#include <unistd.h>

#include "utils/memutils.h"

#include "core/lock/eviction.h"
#include "shared/compat.h"
#include "worker/backend_calls.h"
#include "worker/deadlock/detector.h"
#include "worker/ensemble/ensemble.h"
#include "worker/jobs/doubts.h"
#include "worker/lock/close_acls.h"
#include "worker/lock/core_io.h"
#include "worker/lock/roots.h"
#include "worker/lock/sweep.h"
#include "worker/peers/peers.h"
#include "worker/peers/queries.h"
#include "worker/process.h"
#include "worker/replication/publish.h"
#include "worker/replication/slots.h"
#include "worker/replication/watch.h"
#include "worker/watchdog/holders.h"
#include "worker/watchdog/slow_exit.h"
#include "worker/zookeeper/client.h"
#include "worker/zookeeper/connection.h"

#define SHUTDOWN_POLL_US (2 * ZKL_MS)
#define SHUTDOWN_TIDY_US ZKL_SECOND			  /* to remove lock directories */
#define SHUTDOWN_HOLDERS_US (10 * ZKL_SECOND) /* then the session is left to expire */

#define SOCKET_POSITION 1

/*
 * How often worker_ran_us is updated. A write in every round would slow the backends, which read
 * the fields beside it.
 */
#define SIGN_OF_LIFE_US (100 * ZKL_MS)

static bool is_postmaster_dead;

/*
 * The worker stays to give up its idle tickets. No new postmaster can start meanwhile, and a
 * backend may have been killed with the table's lock, so the kernel sets the limit.
 */
static void
note_postmaster_death(void)
{
	is_postmaster_dead = true;
	pqsignal(SIGALRM, SIG_DFL);
	alarm((SHUTDOWN_HOLDERS_US + SHUTDOWN_TIDY_US) / ZKL_SECOND);
}

/* Sleeps until the latch, the socket or the time calls for a round, and serves the socket. */
static void
wait_for_events(int64 wake_us)
{
	static WaitEventSet *set;
	static uint64 set_connection; /* 0 without a socket; a new socket may reuse an old number */
	static uint32 wait_event;
	int wanted = 0;
	pgsocket socket = zkl_client_flush(&wanted);
	uint64 connection = socket != PGINVALID_SOCKET ? zkl_connection_number() : 0;
	WaitEvent events[3];
	int socket_events = 0;
	int count;

	if (socket == PGINVALID_SOCKET && zkl_client_state() != ZKL_CLIENT_CLOSED)
		return;
	if (set == NULL || connection != set_connection)
	{
		if (set != NULL)
			FreeWaitEventSet(set);
		wait_event = zkl_wait_event("ZklockWorkerMain");
		set = zkl_create_wait_set(lengthof(events));
		set_connection = connection;
		AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
		if (connection != 0)
			AddWaitEventToSet(set, wanted, socket, NULL, NULL);
		if (!is_postmaster_dead)
			AddWaitEventToSet(set, WL_POSTMASTER_DEATH, PGINVALID_SOCKET, NULL, NULL);
	}
	if (connection != 0)
		ModifyWaitEvent(set, SOCKET_POSITION, wanted, NULL);
	count = WaitEventSetWait(set, zkl_wait_ms(zkl_now_us(), wake_us), events, lengthof(events),
							 wait_event);
	ResetLatch(MyLatch);

	for (const WaitEvent *event = events; event < events + count; event++)
	{
		if (event->events == WL_POSTMASTER_DEATH)
		{
			note_postmaster_death();
			set_connection = PG_UINT64_MAX;
		}
		else if (event->events != WL_LATCH_SET)
			socket_events |= (int) event->events;

		/*
		 * When the latch is set, the wait may return without reporting the socket. Read it anyway
		 * while replies are due, or a busy latch would starve it and the server would seem silent.
		 */
		else if (zkl_client_state() == ZKL_CLIENT_CONNECTED &&
				 zkl_session->calls_replied != zkl_session->calls_sent)
			socket_events |= WL_SOCKET_READABLE;
	}
	if (socket_events != 0)
		zkl_client_process(socket_events);
}

/* Lets each module do its work once. Returns when the next round is due. */
static int64
run_round(int64 now_us)
{
	int64 wake_us;

	/* A former session's locks and position stay until the new one has published. */
	if (zkl_saved->orphan.id != 0 && zkl_connection_is_ready() && zkl_publish_is_done())
		zkl_connection_close_orphan();
	wake_us = zkl_connection_work(now_us);
	if (now_us > zkl_shared->status.worker_ran_us + SIGN_OF_LIFE_US)
		zkl_shared->status.worker_ran_us = now_us;
	wake_us = zkl_earlier(wake_us, zkl_ensemble_work(now_us));
	zkl_watch_upstreams_work();
	if (zkl_connection_is_ready())
	{
		wake_us = zkl_earlier(wake_us, zkl_publish_work(now_us));
		wake_us = zkl_earlier(wake_us, zkl_roots_work(now_us));
		zkl_close_acls_work();
		zkl_backend_calls_work();
		wake_us = zkl_earlier(wake_us, zkl_sweep_work(now_us));
		wake_us = zkl_earlier(wake_us, zkl_doubts_work(now_us));
	}
	wake_us = zkl_earlier(wake_us, zkl_core_io_work());
	wake_us = zkl_earlier(wake_us, zkl_queries_work(now_us));
	wake_us = zkl_earlier(wake_us, zkl_detector_work(now_us));
	wake_us = zkl_earlier(wake_us, zkl_connection_deadline_us(now_us));
	zkl_slow_exit_report(now_us);
	if (zkl_shared->table->lease.watchdog_until_us <= now_us)
		wake_us = zkl_earlier(wake_us, zkl_holders_end_overdue(now_us));
	return wake_us;
}

static bool
replicas_are_catching_up(void)
{
	return zkl_slots_has_connected_replicas() && !zkl_publish_is_needless();
}

/*
 * The session lives on until its holders have gone, since closing it frees their locks. It is left
 * to expire if a replica is still behind, so that its position outlasts a restart.
 */
static void
shut_down(void)
{
	int64 began_us = zkl_now_us();
	int64 held_until_us = began_us;

	for (;;)
	{
		int64 now_us = zkl_now_us();
		bool has_holders = zkl_holders_end_all(is_postmaster_dead ? ZKL_TERMINATED_LOST_LOCK
																  : ZKL_TERMINATED_AT_SHUTDOWN) > 0;
		ZklStep *step = zkl_step_begin();
		bool is_tidy = step->table->lock_pool.used == 0;

		zkl_eviction_end_all(step);
		step->table->hurried = true;
		zkl_step_end();
		held_until_us = has_holders ? now_us : held_until_us;
		if (has_holders ? now_us > began_us + SHUTDOWN_HOLDERS_US
						: (is_tidy && !replicas_are_catching_up()) || !zkl_connection_is_ready() ||
							  now_us > held_until_us + SHUTDOWN_TIDY_US)
			break;
		wait_for_events(zkl_earlier(run_round(now_us), now_us + SHUTDOWN_POLL_US));
	}
	if (zkl_publish_is_needless())
		zkl_connection_end();
}

void
zkl_worker_main(Datum argument)
{
	zkl_process_start(&zkl_shared->worker);
	zkl_core_io_init(&zkl_publish_rider);
	zkl_watch_upstreams_init();
	zkl_backend_calls_init();
	zkl_connection_init();
	while (!zkl_process_is_shutting_down() && !is_postmaster_dead)
	{
		bool reloaded;

		wait_for_events(run_round(zkl_now_us()));
		zkl_process_take_signals(&reloaded);
		if (reloaded)
		{
			zkl_core_io_reload();
			zkl_peers_reload();
			zkl_connection_reload();
		}
	}
	shut_down();
	proc_exit(1);
}

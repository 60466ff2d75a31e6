/*
 * connection.c
 *	  Opens connections, gives up on them, and decides which session they carry.
 *
 * A saved session that the lock table does not know is an orphan: its holders died in a crash, or
 * it had none. It is resumed only to be closed, which frees its locks at once. An instance with
 * replicas does that only after a new session has published its position: see orphan.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "core/lock/eviction.h"
#include "shared/settings.h"
#include "worker/ensemble/ensemble.h"
#include "worker/ensemble/split.h"
#include "worker/lock/core_io.h"
#include "worker/lock/roots.h"
#include "worker/zookeeper/client.h"
#include "worker/zookeeper/connection.h"
#include "worker/zookeeper/orphan.h"
#include "worker/zookeeper/pacing.h"
#include "worker/zookeeper/servers.h"
#include "worker/zookeeper/trouble.h"

#define RESOLVER_POLL_US (2 * ZKL_MS)
#define LONGEST_RESOLVER_POLL_US (200 * ZKL_MS)
#define MOST_DOUBLINGS 10

#define NOT_OUR_SERVER "it does not know the session, and may be of another ensemble"

static ZklServer server;
static uint64 attempt_number;
static int64 attempt_began_us;
static int64 patience_us;	 /* how long this attempt may be silent */
static int64 idle_since_us;	 /* when the last attempt ended */
static int64 ready_until_us; /* when a connection was last ready, or the wait for one began */
static bool is_ready;

static void
publish(const char *connected_to, const char *error)
{
	ZklStatusBoard *status = &zkl_shared->status;

	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	strlcpy(status->server, connected_to, sizeof(status->server));
	if (error != NULL)
		strlcpy(status->last_error, error, sizeof(status->last_error));
	LWLockRelease(zkl_shared->status_lock);
}

static void
disconnect(bool end_session)
{
	zkl_client_close(end_session);
	zkl_session_disconnected(zkl_step_begin(), zkl_session);
	zkl_step_end();
	idle_since_us = zkl_now_us();
	if (is_ready || ready_until_us == 0)
		ready_until_us = idle_since_us;
	is_ready = false;
}

static void
forget_session(ZklSessionEnd reason)
{
	zkl_shared->status.ended_by = reason;
	zkl_shared->status.ended_epoch = zkl_lease_epoch(&zkl_shared->table->lease, zkl_now_us());
	zkl_session_ended(zkl_step_begin());
	zkl_step_end();
	zkl_saved->id = 0;
	zkl_roots_forget();
}

static void
fail(const char *problem)
{
	char error[ZKL_ERROR_SIZE];

	snprintf(error, sizeof(error), "%s: %s", server.label, problem);
	zkl_trouble_note_failure(error, is_ready);
	disconnect(false);
	publish("", error);
}

/* Closing the session could free a lock before its holder has gone, so it is left to expire. */
void
zkl_connection_abandon(ZklSessionEnd reason)
{
	disconnect(false);
	forget_session(reason);
	publish("", NULL);
	SetLatch(MyLatch);
}

/* The next worker resumes the session, but no request may join an open ticket until then. */
static void
on_exit_disconnect(int code, Datum argument)
{
	if (LWLockHeldByMe(zkl_shared->table_lock))
		return;
	zkl_session_disconnected(zkl_step_begin(), zkl_session);
	zkl_step_end();
}

void
zkl_connection_init(void)
{
	disconnect(false);
	if (zkl_saved->has_replicas && zkl_saved->id != 0 &&
		zkl_saved->id != zkl_shared->table->session)
		zkl_orphan_set_aside();
	publish("", NULL);
	before_shmem_exit(on_exit_disconnect, 0);
	zkl_connection_reload();
}

void
zkl_connection_reload(void)
{
	const ZklHosts *hosts = &zkl_saved->hosts;
	bool moved;

	/* A typing error must end no holder: the old servers stay in use, and new SQL calls fail. */
	if (zkl_settings.hosts_problem == NULL)
	{
		if (!zkl_hosts_equal(hosts, &zkl_settings.hosts))
			zkl_saved->compared_session = 0;
		zkl_saved->hosts = zkl_settings.hosts;
	}
	else
		ereport(WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("\"zklock.hosts\" is malformed"),
				errdetail("%s", zkl_settings.hosts_problem));
	moved = hosts->count > 0 && strcmp(hosts->chroot, zkl_saved->chroot) != 0;
	if (zkl_servers_configure(hosts) || moved)
	{
		disconnect(false);
		publish("", hosts->count > 0 ? NULL : "\"zklock.hosts\" is not set");
		zkl_trouble_forget();
		zkl_ensemble_reset();
	}
	if (!moved)
		return;
	zkl_connection_abandon(ZKL_SESSION_OTHER_CHROOT);
	strlcpy(zkl_saved->chroot, hosts->chroot, sizeof(zkl_saved->chroot));
}

/* Whatever the server has sent, even a part of a reply, shows that it is worth waiting for. */
int64
zkl_connection_deadline_us(int64 now_us)
{
	int64 deadline_us = zkl_session->phase == ZKL_SESSION_DOWN
							? attempt_began_us + patience_us
							: zkl_session_stalls_at(zkl_shared->table, zkl_session);
	int64 grace_us = is_ready ? Min(ZKL_SECOND, zkl_saved->timeout_ms * ZKL_MS / 4) : patience_us;

	if (zkl_client_state() == ZKL_CLIENT_CLOSED)
		return ZKL_NEVER;
	return deadline_us > now_us ? deadline_us
								: zkl_later(deadline_us, zkl_client_heard_us() + grace_us);
}

static bool
has_lease(int64 now_us)
{
	return zkl_lease_deadline(&zkl_shared->table->lease) > now_us;
}

void
zkl_connection_close_orphan(void)
{
	disconnect(false);
	attempt_number++;
	attempt_began_us = zkl_now_us();
	zkl_orphan_start_closing(server.address, attempt_began_us + patience_us);
}

static int64
attempt(int64 now_us)
{
	int64 due_us =
		zkl_servers_count() > 0 ? zkl_pacing_next_attempt_us(zkl_servers_count()) : ZKL_NEVER;

	if (due_us > now_us)
		return due_us;
	if (!zkl_servers_next(&server))
	{
		if (zkl_trouble.failures == 0)
			publish("", "the names in \"zklock.hosts\" are still being resolved");
		return now_us +
			   Min(RESOLVER_POLL_US + (now_us - idle_since_us) / 4, LONGEST_RESOLVER_POLL_US);
	}

	if (has_lease(now_us) && zkl_split_is_foreign(&server))
		strlcpy(server.problem, NOT_OUR_SERVER, sizeof(server.problem));
	if (server.problem[0] != '\0')
	{
		fail(server.problem);
		return now_us;
	}

	/*
	 * Only a new session takes its timeout from the setting. A resumed session asks for the timeout
	 * that it was granted, since a shorter one could cut a lease short unnoticed.
	 */
	if (zkl_saved->id == 0)
		zkl_saved->timeout_ms = zkl_saved->asked_timeout_ms = zkl_settings.session_timeout_ms;
	attempt_number++;
	attempt_began_us = now_us;
	patience_us = zkl_pacing_patience_us(now_us);
	zkl_client_open(server.address, zkl_saved);
	return now_us + patience_us;
}

static void
take_session(void)
{
	ZklStep *step;

	if (zkl_saved->id != 0 && zkl_saved->id != zkl_shared->table->session)
	{
		zkl_orphan_log_closing(zkl_saved->id);
		disconnect(true);
		forget_session(ZKL_SESSION_UNPROVEN);
		return;
	}
	zkl_client_read_session(zkl_saved);
	step = zkl_step_begin();
	step->table->chroot_len = (int) strlen(zkl_saved->chroot);
	step->wake_watchdog = true;
	zkl_session_connected(step, zkl_session, zkl_saved->id, zkl_saved->timeout_ms * ZKL_MS,
						  attempt_began_us);
	zkl_step_end();
}

static void
become_ready(int64 now_us)
{
	is_ready = true;
	zkl_count(zkl_shared->counters, ZKL_COUNT_RECONNECTS, zkl_shared->status.was_connected);
	zkl_shared->status.was_connected = true;
	publish(server.label, NULL);
	zkl_trouble_note_ready(server.label, now_us);
}

/* Closes the session if is_safe finds that no backend can lose by it. Returns whether it did. */
static bool
close_if(bool (*is_safe)(const ZklTable *table), bool after_successor)
{
	ZklStep *step = zkl_step_begin();
	bool safe = is_safe(step->table);

	if (safe)
	{
		zkl_session_disconnected(step, zkl_session);
		zkl_session_ended(step);
	}
	zkl_step_end();
	if (safe)
	{
		disconnect(!after_successor);
		if (after_successor)
			zkl_orphan_set_aside();
		forget_session(ZKL_SESSION_UNPROVEN);
		publish("", NULL);
	}
	return safe;
}

static bool
has_no_tickets(const ZklTable *table)
{
	return table->ticket_pool.used == 0;
}

/*
 * A changed session timeout needs a new session, which has to wait until no ticket is left. Kept
 * ones are given up for that, but ever less often: a busy instance may have new ones before they
 * are gone.
 */
static bool
close_once_unused(int64 now_us)
{
	static int64 evict_us;
	static int evictions;

	if (now_us >= evict_us && zkl_shared->table->request_pool.used == 0)
	{
		evict_us = now_us + (ZKL_SECOND << evictions);
		evictions = Min(evictions + 1, MOST_DOUBLINGS);
		zkl_eviction_end_all(zkl_step_begin());
		zkl_step_end();
	}
	if (!close_if(has_no_tickets, zkl_saved->has_replicas))
		return false;
	evict_us = evictions = 0;
	return true;
}

/*
 * Gives the session up once no connection has been ready for a whole timeout. If only the replies
 * are being lost, each attempt to connect keeps the session alive, and with it the tickets of
 * holders that are long gone. Left alone, the session expires.
 */
static void
abandon_if_overdue(int64 now_us)
{
	if (zkl_saved->id == 0 || now_us < ready_until_us + zkl_saved->timeout_ms * ZKL_MS)
		return;
	ereport(LOG, errmsg("zklock gives up its ZooKeeper session 0x%llx, which has not answered for "
						"a whole timeout",
						(unsigned long long) zkl_saved->id));
	forget_session(ZKL_SESSION_UNPROVEN);
	ready_until_us = now_us;
	zkl_count(zkl_shared->counters, ZKL_COUNT_EXPIRED_SESSIONS, 1);
}

/* Writes only a changed value, so as not to slow the backends, which read the fields beside it. */
static void
publish_round_trip(void)
{
	int64 round_trip_us = zkl_proof_round_trip_us(&zkl_session->proof);

	if (zkl_shared->status.round_trip_us != round_trip_us)
		zkl_shared->status.round_trip_us = round_trip_us;
}

static int64
monitor_connection(int64 now_us)
{
	int64 deadline_us;

	if (!is_ready && zkl_session->phase == ZKL_SESSION_READY)
		become_ready(now_us);
	if (is_ready)
		publish_round_trip();

	if (is_ready && zkl_saved->asked_timeout_ms != zkl_settings.session_timeout_ms &&
		close_once_unused(now_us))
		return now_us;
	deadline_us = zkl_connection_deadline_us(now_us);
	if (deadline_us > now_us)
		return zkl_earlier(deadline_us,
						   is_ready ? zkl_trouble_end_if_lasting(server.label, now_us) : ZKL_NEVER);
	zkl_trouble.timeouts += !is_ready;
	fail(ZKL_SILENT_SERVER);
	abandon_if_overdue(now_us);
	return now_us;
}

static void
take_broken_connection(int64 now_us)
{
	bool has_touched_session = zkl_session->phase != ZKL_SESSION_DOWN;

	fail(zkl_client_problem());
	if (has_touched_session)
		abandon_if_overdue(now_us);
}

/*
 * Handles a server's claim that the session has expired. While the lease lasts, the claim can only
 * come from a server that has lost its data, or that belongs to another ensemble.
 */
static void
take_expiry(int64 now_us)
{
	if (has_lease(now_us) && zkl_split_may_be_foreign(&server))
	{
		fail(NOT_OUR_SERVER);
		return;
	}
	ereport(LOG, errmsg("zklock's ZooKeeper session 0x%llx has expired",
						(unsigned long long) zkl_saved->id));
	disconnect(false);
	forget_session(ZKL_SESSION_UNKNOWN_TO_SERVER);
	publish("", "the session expired");
	zkl_count(zkl_shared->counters, ZKL_COUNT_EXPIRED_SESSIONS, 1);
}

int64
zkl_connection_work(int64 now_us)
{
	int64 closing_until_us = zkl_orphan_go_on_closing(now_us);

	if (closing_until_us != 0)
		return closing_until_us;
	switch (zkl_client_state())
	{
		case ZKL_CLIENT_CLOSED:
			return attempt(now_us);
		case ZKL_CLIENT_CONNECTING:
			return monitor_connection(now_us);
		case ZKL_CLIENT_CONNECTED:
			if (zkl_session->phase != ZKL_SESSION_DOWN)
				return monitor_connection(now_us);
			take_session();
			break;
		case ZKL_CLIENT_BROKEN:
			take_broken_connection(now_us);
			break;
		case ZKL_CLIENT_EXPIRED:
			take_expiry(now_us);
			break;
	}
	return now_us;
}

const ZklServer *
zkl_connection_server(void)
{
	return &server;
}

uint64
zkl_connection_number(void)
{
	return attempt_number;
}

bool
zkl_connection_is_ready(void)
{
	return is_ready && zkl_client_state() == ZKL_CLIENT_CONNECTED;
}

static bool
has_no_holders(const ZklTable *table)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].owner.held > 0)
			return false;
	return true;
}

void
zkl_connection_end(void)
{
	if (zkl_connection_is_ready())
		close_if(has_no_holders, false);
}

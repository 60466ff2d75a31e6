/*
 * connection.c
 *	  Opens connections, gives up on them, and decides which session they carry.
 *
 * A kept session that the table does not know is an orphan: its holders died in a crash, or it had
 * none. It is resumed only to be closed, which frees its locks at once.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "shared/settings.h"
#include "worker/client.h"
#include "worker/connection.h"
#include "worker/relay.h"
#include "worker/roots.h"
#include "worker/servers.h"

#define FIRST_ATTEMPT_US ZKL_SECOND
#define LONGEST_ATTEMPT_US (10 * ZKL_SECOND)
#define BUSY_PAUSE_US (20 * ZKL_MS)
#define LONGEST_PAUSE_US ZKL_SECOND
#define RESOLVER_POLL_US (2 * ZKL_MS)
#define LONGEST_RESOLVER_POLL_US (200 * ZKL_MS)

static ZklServer server;
static uint64 attempt_number;
static int64 attempt_began_us;
static int64 idle_since_us;	 /* when the last attempt ended */
static int64 ready_until_us; /* when it was last ready, or began with this session */
static int failures;		 /* since it was last ready */
static int timeouts;		 /* likewise */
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
forget_session(void)
{
	zkl_session_ended(zkl_step_begin());
	zkl_step_end();
	zkl_kept->id = 0;
	zkl_roots_forget();
}

static void
fail(const char *problem)
{
	char error[ZKL_ERROR_SIZE];

	snprintf(error, sizeof(error), "%s: %s", server.label, problem);
	if (is_ready)
		ereport(LOG, errmsg("zklock lost its connection to ZooKeeper at %s", error));
	else if (++failures == 1)
		ereport(LOG, errmsg("zklock could not connect to ZooKeeper at %s", error),
				errdetail("It keeps trying, and logs again once it has succeeded."));
	disconnect(false);
	publish("", error);
}

/* Its successor resumes the session, but nothing may join an open ticket until then. */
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
	publish("", NULL);
	before_shmem_exit(on_exit_disconnect, 0);
	zkl_connection_reload();
}

void
zkl_connection_reload(void)
{
	const ZklHosts *hosts = &zkl_kept->hosts;
	bool moved;

	/* A typing error ends no holder: the old servers stay in use, and new calls fail. */
	if (zkl_settings.hosts_problem == NULL)
		zkl_kept->hosts = zkl_settings.hosts;
	else
		ereport(WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("\"zklock.hosts\" is malformed"),
				errdetail("%s", zkl_settings.hosts_problem));
	moved = hosts->count > 0 && strcmp(hosts->chroot, zkl_kept->chroot) != 0;
	if (zkl_servers_configure(hosts) || moved)
	{
		disconnect(false);
		publish("", hosts->count > 0 ? NULL : "\"zklock.hosts\" is not set");
		failures = timeouts = 0;
	}
	if (!moved)
		return;

	/* Closing the old session could free a lock before its holder has gone, so it expires. */
	forget_session();
	strlcpy(zkl_kept->chroot, hosts->chroot, sizeof(zkl_kept->chroot));
}

/* A slow network needs longer attempts, but a frozen leader must not make them outlast a lease. */
static int64
attempt_deadline_us(void)
{
	int64 longest_us = Min(LONGEST_ATTEMPT_US, zkl_kept->timeout_ms * ZKL_MS / 4);
	int64 grown_us =
		FIRST_ATTEMPT_US + timeouts / Max(zkl_servers_count(), 1) * FIRST_ATTEMPT_US / 4;

	if (zkl_lease_deadline(&zkl_shared->table->lease) <= attempt_began_us)
		longest_us = LONGEST_ATTEMPT_US;
	return attempt_began_us + Max(FIRST_ATTEMPT_US, Min(grown_us, longest_us));
}

/* There is a pause after each round of failures. It grows only while nobody needs ZooKeeper. */
static int64
next_attempt_us(void)
{
	int rounds = failures / zkl_servers_count();
	bool is_needed = zkl_shared->table->ticket_pool.used > 0 || zkl_shared->has_errands;

	if (rounds == 0 || failures % zkl_servers_count() != 0)
		return 0;
	return idle_since_us +
		   Min(BUSY_PAUSE_US << Min(rounds - 1, is_needed ? 2 : 10), LONGEST_PAUSE_US);
}

static int64
attempt(int64 now_us)
{
	if (zkl_servers_count() == 0)
		return ZKL_NEVER;
	if (next_attempt_us() > now_us)
		return next_attempt_us();
	if (!zkl_servers_next(&server))
	{
		if (failures == 0)
			publish("", "the names in \"zklock.hosts\" are still being resolved");
		return now_us +
			   Min(RESOLVER_POLL_US + (now_us - idle_since_us) / 4, LONGEST_RESOLVER_POLL_US);
	}
	if (server.problem != NULL)
	{
		fail(server.problem);
		return now_us;
	}

	/* A resumed session asks for what it was granted: less could cut a lease short unseen. */
	if (zkl_kept->id == 0)
		zkl_kept->timeout_ms = zkl_kept->asked_timeout_ms = zkl_settings.session_timeout_ms;
	attempt_number++;
	attempt_began_us = now_us;
	zkl_client_open(server.address, zkl_kept);
	return attempt_deadline_us();
}

static void
take_session(void)
{
	ZklStep *step;

	if (zkl_kept->id != 0 && zkl_kept->id != zkl_shared->table->session)
	{
		ereport(LOG, errmsg("zklock closes its former ZooKeeper session 0x%llx",
							(unsigned long long) zkl_kept->id));
		disconnect(true);
		forget_session();
		return;
	}
	zkl_client_read_session(zkl_kept);
	step = zkl_step_begin();
	step->table->chroot_len = (int) strlen(zkl_kept->chroot);
	step->wake_watchdog = true;
	zkl_session_connected(step, zkl_session, zkl_kept->id, zkl_kept->timeout_ms * ZKL_MS,
						  attempt_began_us);
	zkl_step_end();
}

static void
become_ready(void)
{
	is_ready = true;
	zkl_count(zkl_shared->counters, ZKL_COUNT_RECONNECTS, zkl_shared->status.was_connected);
	zkl_shared->status.was_connected = true;
	failures = timeouts = 0;
	publish(server.label, NULL);
	ereport(LOG, errmsg("zklock connected to ZooKeeper at %s with session 0x%llx, timeout %d ms",
						server.label, (unsigned long long) zkl_kept->id, zkl_kept->timeout_ms));
}

/* Ends the session if the table is in such a state that nobody can lose by it. */
static bool
close_if(bool (*is_safe)(const ZklTable *table))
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
		disconnect(true);
		forget_session();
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
 * If only the replies are lost, each attempt keeps the session alive, and with it the tickets of
 * holders that are long gone. Left alone, it expires.
 */
static void
abandon_if_overdue(int64 now_us)
{
	if (zkl_kept->id == 0 || now_us < ready_until_us + zkl_kept->timeout_ms * ZKL_MS)
		return;
	ereport(LOG, errmsg("zklock gives up its ZooKeeper session 0x%llx, which has not answered for "
						"a whole timeout",
						(unsigned long long) zkl_kept->id));
	forget_session();
	ready_until_us = now_us;
	zkl_count(zkl_shared->counters, ZKL_COUNT_EXPIRED_SESSIONS, 1);
}

static int64
tend(int64 now_us)
{
	int64 deadline_us;

	if (!is_ready && zkl_session->phase == ZKL_SESSION_READY)
		become_ready();

	/* A new timeout takes a new session. */
	if (is_ready && zkl_kept->asked_timeout_ms != zkl_settings.session_timeout_ms &&
		close_if(has_no_tickets))
		return now_us;
	deadline_us =
		is_ready ? zkl_session_stalls_at(zkl_shared->table, zkl_session) : attempt_deadline_us();
	if (deadline_us > now_us)
		return deadline_us;
	timeouts += !is_ready;
	fail("the server did not answer in time");
	abandon_if_overdue(now_us);
	return now_us;
}

int64
zkl_connection_run(int64 now_us)
{
	switch (zkl_client_state())
	{
		case ZKL_CLIENT_CLOSED:
			return attempt(now_us);
		case ZKL_CLIENT_CONNECTING:
			return tend(now_us);
		case ZKL_CLIENT_CONNECTED:
			if (zkl_session->phase != ZKL_SESSION_DOWN)
				return tend(now_us);
			take_session();
			break;
		case ZKL_CLIENT_BROKEN:
			fail(zkl_client_problem());
			break;
		case ZKL_CLIENT_EXPIRED:
			ereport(LOG, errmsg("zklock's ZooKeeper session 0x%llx has expired",
								(unsigned long long) zkl_kept->id));
			disconnect(false);
			forget_session();
			publish("", "the session expired");
			zkl_count(zkl_shared->counters, ZKL_COUNT_EXPIRED_SESSIONS, 1);
			break;
	}
	return now_us;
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
		close_if(has_no_holders);
}

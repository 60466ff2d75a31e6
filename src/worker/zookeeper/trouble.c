/*
 * trouble.c
 *	  Counts failed and lost connections, and logs the first few of an outage.
 */
#include "postgres.h"

#include "shared/state.h"
#include "worker/zookeeper/saved_session.h"
#include "worker/zookeeper/trouble.h"

/*
 * A connection that has lasted LASTING_US ends the trouble. Only the first few connections that are
 * lost sooner are logged.
 */
#define LASTING_US ZKL_SECOND
#define SHORT_LIVES_LOGGED 5

ZklTrouble zkl_trouble;

static int64 ready_since_us;
static bool is_failure_logged; /* since a connection was last ready */

static bool
is_flapping(void)
{
	return zkl_trouble.short_lives >= SHORT_LIVES_LOGGED;
}

static void
log_failure(const char *error, bool was_ready)
{
	if (is_flapping())
		return;
	if (was_ready && zkl_trouble.short_lives == SHORT_LIVES_LOGGED - 1)
		ereport(LOG, errmsg("zklock keeps losing its connection to ZooKeeper at %s", error),
				errdetail("It keeps trying, and logs again once a connection has lasted."));
	else if (was_ready)
		ereport(LOG, errmsg("zklock lost its connection to ZooKeeper at %s", error));
	else if (!is_failure_logged)
		ereport(LOG, errmsg("zklock could not connect to ZooKeeper at %s", error),
				errdetail("It keeps trying, and logs again once it has succeeded."));
	is_failure_logged = !was_ready;
}

static void
log_connection(const char *server)
{
	ereport(LOG, errmsg("zklock connected to ZooKeeper at %s with session 0x%llx, timeout %d ms",
						server, (unsigned long long) zkl_saved->id, zkl_saved->timeout_ms));
}

void
zkl_trouble_note_failure(const char *error, bool was_ready)
{
	log_failure(error, was_ready);
	zkl_trouble.short_lives += was_ready && zkl_trouble.began_us != 0;
	zkl_trouble.failures++;
	zkl_trouble.failed_us = zkl_now_us();
	if (zkl_trouble.began_us == 0)
		zkl_trouble.began_us = zkl_trouble.failed_us;
}

void
zkl_trouble_note_ready(const char *server, int64 now_us)
{
	ready_since_us = now_us;
	zkl_trouble.timeouts = 0;
	is_failure_logged = false;
	if (!is_flapping())
		log_connection(server);
}

void
zkl_trouble_forget(void)
{
	zkl_trouble = (ZklTrouble){0};
	is_failure_logged = false;
}

int64
zkl_trouble_end_if_lasting(const char *server, int64 now_us)
{
	if (zkl_trouble.began_us == 0)
		return ZKL_NEVER;
	if (now_us < ready_since_us + LASTING_US)
		return ready_since_us + LASTING_US;
	if (is_flapping())
		log_connection(server);
	zkl_trouble_forget();
	return ZKL_NEVER;
}

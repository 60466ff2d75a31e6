/*
 * outage.c
 *	  Decides how long a backend waits for a ZooKeeper that does not reply.
 */
#include "postgres.h"

#include "backend/lock/errors.h"
#include "backend/process/wait.h"
#include "backend/zookeeper/outage.h"
#include "shared/settings.h"
#include "shared/state.h"

#define RECHECK_US (50 * ZKL_MS)

static int64 callers_deadline_us = ZKL_NEVER;
static int64 outlasts_until_us;
static bool has_warned;

int64
zkl_outage_limit(int64 deadline_us)
{
	int64 previous_us = callers_deadline_us;

	callers_deadline_us = deadline_us;
	return previous_us;
}

int64
zkl_outage_narrow(int64 deadline_us)
{
	return zkl_outage_limit(zkl_earlier(callers_deadline_us, deadline_us));
}

void
zkl_outage_outlast(int64 until_us)
{
	outlasts_until_us = until_us;
	has_warned = false;
}

/* Only a restart would start the workers, so no caller waits long for them. */
static bool
outlasts(int64 now_us)
{
	return now_us < outlasts_until_us && zkl_workers_have_started();
}

int64
zkl_outage_check(int64 began_us, bool is_stuck)
{
	const ZklTable *table = zkl_shared->table;
	int64 deadline_us = began_us + zkl_settings.connect_timeout_ms * ZKL_MS;
	int64 now_us = zkl_now_us();

	if (now_us >= deadline_us && outlasts(now_us))
	{
		deadline_us = outlasts_until_us;
		if (!has_warned && (is_stuck || !table->connected))
		{
			has_warned = true;
			ereport(WARNING, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
					errmsg("zklock cannot reach ZooKeeper, and goes on waiting"),
					errhint("See last_error in zk_status."));
		}
	}
	if (table->connected ? is_stuck && now_us >= deadline_us
						 : now_us >= zkl_earlier(deadline_us, callers_deadline_us))
		zkl_error_unreachable();
	return zkl_later(zkl_earlier(deadline_us, callers_deadline_us), now_us + RECHECK_US);
}

void
zkl_wait_for_reply(int64 began_us)
{
	/* The worker gives up on a silent server well within half a timeout, unless it is stuck. */
	int64 stuck_us = began_us + zkl_settings.connect_timeout_ms * ZKL_MS +
					 zkl_shared->table->lease.timeout_us / 2;

	zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us,
			 zkl_outage_check(began_us, zkl_now_us() >= stuck_us));
}

/*
 * orphan.c
 *	  Closes the orphan, in one attempt. If that fails, it expires by itself.
 */
#include "postgres.h"

#include "worker/zookeeper/client.h"
#include "worker/zookeeper/orphan.h"

static int64 closing_until_us; /* 0 while no attempt is under way */

void
zkl_orphan_set_aside(void)
{
	zkl_saved->orphan.id = zkl_saved->id;
	memcpy(zkl_saved->orphan.password, zkl_saved->password, sizeof(zkl_saved->password));
	zkl_saved->id = 0;
}

void
zkl_orphan_log_closing(uint64 session)
{
	ereport(LOG, errmsg("zklock closes its former ZooKeeper session 0x%llx",
						(unsigned long long) session));
}

void
zkl_orphan_start_closing(const char *address, int64 deadline_us)
{
	ZklSavedSession *orphan = palloc(sizeof(ZklSavedSession));

	*orphan = *zkl_saved;
	orphan->id = zkl_saved->orphan.id;
	memcpy(orphan->password, zkl_saved->orphan.password, sizeof(orphan->password));
	zkl_saved->orphan.id = 0;
	zkl_orphan_log_closing(orphan->id);
	closing_until_us = deadline_us;
	zkl_client_open(address, orphan);
	pfree(orphan);
}

int64
zkl_orphan_go_on_closing(int64 now_us)
{
	if (closing_until_us != 0 &&
		(zkl_client_state() != ZKL_CLIENT_CONNECTING || now_us >= closing_until_us))
	{
		zkl_client_close(zkl_client_state() == ZKL_CLIENT_CONNECTED);
		closing_until_us = 0;
	}
	return closing_until_us;
}

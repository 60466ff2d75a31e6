/*
 * outage.c
 *	  Decides how long a call waits for a ZooKeeper that does not answer.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/outage.h"
#include "backend/wait.h"
#include "shared/settings.h"
#include "shared/state.h"

#define ANSWER_POLL_US (50 * ZKL_MS)

int64
zkl_wait_connect_deadline(int64 began_us)
{
	return began_us + zkl_settings.connect_timeout_ms * ZKL_MS;
}

void
zkl_wait_for_answer(int64 began_us)
{
	const ZklTable *table = zkl_shared->table;
	int64 deadline_us = zkl_wait_connect_deadline(began_us);
	int64 now_us = zkl_now_us();

	/* The worker gives up on a silent server well within half a timeout, unless it is stuck. */
	if (now_us >= deadline_us + (table->connected ? table->lease.timeout_us / 2 : 0))
		zkl_error_unreachable();
	zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us, zkl_later(deadline_us, now_us + ANSWER_POLL_US));
}

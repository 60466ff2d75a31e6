/*
 * pacing.c
 *	  Backs off from servers that refuse, and grows more patient with servers that are silent.
 */
#include "postgres.h"

#include "shared/state.h"
#include "worker/zookeeper/pacing.h"
#include "worker/zookeeper/saved_session.h"
#include "worker/zookeeper/trouble.h"

#define SHORTEST_PAUSE_US (20 * ZKL_MS)
#define LONGEST_PAUSE_US ZKL_SECOND

#define SHORTEST_PATIENCE_US ZKL_SECOND
#define LONGEST_PATIENCE_US (10 * ZKL_SECOND)
#define PATIENCE_ROUND_TRIPS 3

/* How long the holders have left, or ZKL_NEVER if there can be none. */
static int64
lease_left_us(int64 now_us)
{
	int64 deadline_us = zkl_lease_deadline(&zkl_shared->table->lease);

	return deadline_us > now_us ? deadline_us - now_us : ZKL_NEVER;
}

/*
 * Pauses each time that all servers have been tried. The pause is at most an eighth of the outage
 * so far and a sixteenth of the remaining lease, but no less than SHORTEST_PAUSE_US.
 */
int64
zkl_pacing_next_attempt_us(int servers)
{
	int64 pause_us = Min((zkl_trouble.failed_us - zkl_trouble.began_us) / 8, LONGEST_PAUSE_US);

	if (zkl_trouble.failures <= 1 || (zkl_trouble.failures - 1) % servers != 0)
		return 0;
	pause_us = Min(pause_us, lease_left_us(zkl_trouble.failed_us) / 16);
	return zkl_trouble.failed_us + Max(pause_us, SHORTEST_PAUSE_US);
}

/*
 * The link may have become slow, so the patience doubles with each timeout. But a frozen server
 * must use up neither the lease nor the time of waiting backends, so the patience stays short
 * during the first session timeout of an outage, and while a lease lasts.
 */
int64
zkl_pacing_patience_us(int64 now_us)
{
	int64 timeout_us = zkl_saved->timeout_ms * ZKL_MS;
	int64 patience_us =
		Min(SHORTEST_PATIENCE_US << Min(zkl_trouble.timeouts, 4), LONGEST_PATIENCE_US);
	int64 link_us =
		Min(PATIENCE_ROUND_TRIPS * zkl_shared->status.round_trip_us, LONGEST_PATIENCE_US);

	if (now_us < zkl_trouble.began_us + timeout_us)
		patience_us = Min(patience_us, timeout_us / 8);
	patience_us = Min(patience_us, lease_left_us(now_us) / 3);
	return Max(Max(patience_us, link_us), SHORTEST_PATIENCE_US);
}

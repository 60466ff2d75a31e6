/*
 * report.c
 *	  Gives one source a moment to catch up, and words the outcome.
 */
#include "postgres.h"

#include "backend/process/wait.h"
#include "backend/replication/lag.h"
#include "backend/replication/report.h"
#include "shared/replication/state.h"

#define PATIENCE_US ZKL_SECOND
#define POLL_US (5 * ZKL_MS)

const char *
zkl_report_on_source(ZklSource *source, const char *peer_of_1_0)
{
	ZklLagProbe *probe = palloc(sizeof(ZklLagProbe));
	int64 began_us = zkl_now_us();
	const char *upstreams;
	ZklLag lag;

	zkl_lag_begin(probe, list_make1(source));
	while ((lag = zkl_lag_look(probe)).kind != ZKL_CAUGHT_UP &&
		   zkl_now_us() < began_us + PATIENCE_US)
		zkl_wait(ZKL_WAIT_FOR_REPLICATION, began_us, zkl_now_us() + POLL_US);
	if (lag.kind != ZKL_CAUGHT_UP)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				lag.kind == ZKL_BEHIND
					? errmsg("over a second behind commits made under locks on instance \"%s\"",
							 lag.upstream)
					: errmsg("the upstream's position could not be read"),
				errhint("Locks here wait until it has caught up. See pg_stat_subscription or "
						"pg_stat_wal_receiver, and the log."));
	upstreams = zkl_lag_name_upstreams(source);
	if (upstreams[0] != '\0')
		return psprintf("has all commits made under locks on %s", upstreams);
	if (peer_of_1_0 != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its upstream publishes no position, so locks do not wait for it"),
				errhint("Instance \"%s\" runs zklock 1.0, which publishes none. Upgrade it.",
						peer_of_1_0));
	return "its upstream publishes no position under this root, so locks do not wait for it";
}

void
zkl_report_require_published(void)
{
	if (zkl_replication->is_position_refused)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg(ZKL_POSITION_REFUSED),
				errhint(ZKL_POSITION_REFUSED_HINT));
}

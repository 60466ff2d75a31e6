/*
 * lag.c
 *	  Samples the sources, and has the core compare them with the upstreams' positions.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "backend/replication/lag.h"
#include "backend/replication/progress.h"
#include "shared/replication/state.h"

/* In place of a probe's membership. */
#define BEFORE_FIRST_LOOK PG_UINT64_MAX

void
zkl_lag_begin(ZklLagProbe *probe, List *sources)
{
	probe->catch_up.started_at = zkl_replication->started_at;
	probe->catch_up.has_begun = false;
	probe->membership = BEFORE_FIRST_LOOK;
	probe->sources = sources;
}

/*
 * Samples the sources, and returns with the status lock held shared. It starts over whenever an
 * upstream has come or gone: an older sample could pass for drained without what that upstream sent
 * last.
 */
static void
sample_and_lock(ZklLagProbe *probe, ZklFeed *feeds)
{
	for (;;)
	{
		for (int i = 0; i < list_length(probe->sources) && probe->membership != BEFORE_FIRST_LOOK;
			 i++)
			feeds[i] = zkl_progress_sample(list_nth(probe->sources, i), &probe->drain);
		LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
		if (probe->membership == zkl_replication->upstreams.membership)
			return;
		probe->membership = zkl_replication->upstreams.membership;
		LWLockRelease(zkl_shared->status_lock);
		probe->drain = zkl_progress_begin_drain();
	}
}

ZklLag
zkl_lag_look(ZklLagProbe *probe)
{
	ZklUpstreams *upstreams = &zkl_replication->upstreams;
	int count = list_length(probe->sources);
	ZklFeed *feeds = palloc(count * sizeof(ZklFeed));
	bool has_overflowed;
	ZklLag lag;

	sample_and_lock(probe, feeds);
	lag = zkl_catch_up_check(&probe->catch_up, upstreams, feeds, count);
	has_overflowed = upstreams->has_overflowed;
	LWLockRelease(zkl_shared->status_lock);
	pfree(feeds);
	if (lag.wakes_worker)
		zkl_process_wake(&zkl_shared->worker);
	if (has_overflowed && count > 0)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("more than %d instances under zklock's root are replicated from",
				   ZKL_MAX_UPSTREAMS),
			errhint(
				"Spread them over several roots, or turn \"zklock.wait_for_replication\" off."));
	if (lag.kind == ZKL_BEHIND)
		zkl_progress_hasten(list_nth(probe->sources, lag.feed));
	return lag;
}

char *
zkl_lag_name_upstreams(ZklSource *source)
{
	const ZklUpstreams *upstreams = &zkl_replication->upstreams;
	ZklFeed feed = zkl_progress_sample(source, &(ZklDrain){0});
	StringInfoData names;

	initStringInfo(&names);
	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	for (const ZklUpstream *each = upstreams->all; each < upstreams->all + upstreams->count; each++)
		if (!each->is_gone && zkl_feed_may_come_from(&feed, &each->position))
			appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? ", " : "",
							 each->position.instance);
	LWLockRelease(zkl_shared->status_lock);
	return names.data;
}

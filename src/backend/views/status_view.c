/*
 * status_view.c
 *	  The rows of zk_status and zk_instances.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/process/slot.h"
#include "backend/views/lock_listing.h"
#include "backend/views/rows.h"
#include "backend/zookeeper/health.h"
#include "shared/peers/instance_snapshot.h"

static void
put_identity(ZklRows *rows, const ZklInstance *instance)
{
	zkl_rows_put_text(rows, true, instance->name);
	zkl_rows_put_text(rows, instance->session != 0,
					  zkl_text(psprintf("0x%llx", (unsigned long long) instance->session)));
}

static void
put_counters(ZklRows *rows, const ZklInstance *instance)
{
	for (int i = 0; i < ZKL_COUNTERS; i++)
		zkl_rows_put(rows, instance->answered, Int64GetDatum((int64) instance->counters[i]));
	zkl_rows_next(rows);
}

static void
put_duration(ZklRows *rows, int64 us)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = us;
	zkl_rows_put(rows, us > 0, IntervalPGetDatum(interval));
}

PG_FUNCTION_INFO_V1(zk_status);
Datum
zk_status(PG_FUNCTION_ARGS)
{
	char name[ZKL_INSTANCE_NAME_SIZE];
	char server[ZKL_SERVER_SIZE];
	char last_error[ZKL_ERROR_SIZE];
	const ErrorData *problem;
	const ZklTable *table;
	ZklInstance instance;
	ZklRows rows;

	zkl_slot_attach();
	table = zkl_shared->table;
	instance = zkl_snapshot_instance(name);
	problem = zkl_health_problem();
	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	strlcpy(server, zkl_shared->status.server, sizeof(server));
	strlcpy(last_error, zkl_shared->status.last_error, sizeof(last_error));
	LWLockRelease(zkl_shared->status_lock);

	zkl_rows_begin(&rows, fcinfo);
	put_identity(&rows, &instance);
	zkl_rows_put(&rows, true, BoolGetDatum(problem == NULL));
	zkl_rows_put_text(&rows, true, zkl_text(server));
	put_duration(&rows, table->lease.timeout_us);
	put_duration(&rows, zkl_lease_deadline(&table->lease) - zkl_now_us());
	if (problem != NULL)
		zkl_rows_put(&rows, true, CStringGetTextDatum(zkl_health_describe(problem)));
	else
		zkl_rows_put_text(&rows, true, zkl_text(last_error));
	put_counters(&rows, &instance);
	zkl_rows_end(&rows);
	return 0;
}

PG_FUNCTION_INFO_V1(zk_instances);
Datum
zk_instances(PG_FUNCTION_ARGS)
{
	ZklClusterSnapshot cluster;
	ZklRows rows;

	zkl_slot_attach();
	cluster = zkl_ask_peers(&(ZklQuestion){.topic = ZKL_ASK_COUNTERS});
	zkl_rows_begin(&rows, fcinfo);
	for (int i = 0; i < cluster.instance_count; i++)
	{
		put_identity(&rows, &cluster.instances[i]);
		zkl_rows_put(&rows, true, BoolGetDatum(i == 0));
		zkl_rows_put(&rows, true, BoolGetDatum(cluster.instances[i].answered));
		put_counters(&rows, &cluster.instances[i]);
	}
	zkl_rows_end(&rows);
	return 0;
}

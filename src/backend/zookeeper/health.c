/*
 * health.c
 *	  Turns the worker's reports into the error that an attempt to lock would run into.
 */
#include "postgres.h"

#include "backend/lock/errors.h"
#include "backend/zookeeper/health.h"
#include "shared/settings.h"
#include "shared/state.h"

void
zkl_health_require_setup(void)
{
	zkl_settings_require_usable();
	zkl_error_if_no_workers();
}

/* One host name may stand for several servers; the address then tells them apart. */
static const char *
describe_server(const ZklServer *server, const ZklServer *other)
{
	return strcmp(server->label, other->label) != 0
			   ? server->label
			   : psprintf("%s at %s", server->label, server->address);
}

static _Noreturn void
report_split(void)
{
	ZklServer split[2];

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	memcpy(split, zkl_shared->status.split, sizeof(split));
	LWLockRelease(zkl_shared->status_lock);
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("ZooKeeper servers %s and %s are not one ensemble",
				   describe_server(&split[0], &split[1]), describe_server(&split[1], &split[0])),
			errdetail("Each could give the same lock to another instance."),
			errhint("Give every server the same server.N lines in its zoo.cfg, or name only one "
					"ensemble in \"zklock.hosts\"."));
}

void
zkl_health_require_one_ensemble(void)
{
	if (unlikely(zkl_shared->status.is_split))
		report_split();
}

void
zkl_health_require_connection(void)
{
	const ZklLease *lease = &zkl_shared->table->lease;
	int64 now_us = zkl_now_us();

	/* A connected worker runs at least twenty times in a timeout. */
	int64 worker_due_us = zkl_shared->status.worker_ran_us + Max(lease->timeout_us / 4, ZKL_SECOND);

	if (!zkl_shared->table->connected || now_us >= worker_due_us ||
		now_us >= lease->watchdog_until_us)
		zkl_error_unreachable();
}

void
zkl_health_require_fast_link(void)
{
	if (!zkl_lease_suits_round_trip(&zkl_shared->table->lease, zkl_shared->status.round_trip_us))
		zkl_error_slow_link();
}

/* If no backend has used the current root yet, the report on the server-wide root stands in. */
static void
require_fit_root(void)
{
	ZklRootReport report;

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	report = zkl_shared->status.refused_root;
	if (!report.is_known || strcmp(report.root, zkl_settings.root) != 0)
		report = zkl_shared->status.root;
	LWLockRelease(zkl_shared->status_lock);
	if (strcmp(report.root, zkl_settings.root) != 0 && zkl_root_is_known(zkl_settings.root))
		return;
	if (!report.is_known)
		zkl_error_unreachable();
	if (report.status != ZKL_OK)
		zkl_error_unfit_root(report.status, report.root, report.other);
}

static void
require_all(void)
{
	zkl_health_require_setup();
	zkl_health_require_one_ensemble();
	zkl_health_require_connection();
	require_fit_root();
	zkl_health_require_fast_link();
	if (zkl_shared->table->lease.grants_paused)
		ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("zklock has yet to confirm that its servers are one ensemble"),
				errhint("Try again in a moment."));
}

ErrorData *
zkl_health_problem(void)
{
	return zkl_health_catch(require_all);
}

/* The checks hold nothing when they raise an error, so catching it needs no subtransaction. */
ErrorData *
zkl_health_catch(void (*require)(void))
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		require();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

char *
zkl_health_describe(const ErrorData *error)
{
	return error->detail != NULL ? psprintf("%s. %s", error->message, error->detail)
								 : error->message;
}

/*
 * check_setup.c
 *	  zk_check: tries out each part of a set-up, and reports on it in a row.
 *
 * An item fails by raising the error that an SQL call would get, so each cause is worded once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/resowner.h"

#include "backend/advisory/settings.h"
#include "backend/advisory/stand_ins.h"
#include "backend/lock/acquire.h"
#include "backend/lock/arguments.h"
#include "backend/process/slot.h"
#include "backend/process/wait.h"
#include "backend/replication/report.h"
#include "backend/views/lock_listing.h"
#include "backend/views/rows.h"
#include "backend/zookeeper/health.h"
#include "backend/zookeeper/outage.h"
#include "backend/zookeeper/root.h"
#include "core/release.h"
#include "shared/settings.h"

/* Longer than the worker waits for a silent server, plus an earlier comparison still under way. */
#define SERVERS_US (15 * ZKL_SECOND)

/* How long to wait for workers that are starting, or for a connection to a server that replies. */
#define CONNECTION_US (3 * ZKL_SECOND)
#define POLL_US (5 * ZKL_MS)

typedef struct Check
{
	ZklRows rows;
	int server_count;
	ZklServerReport *servers;
	ZklClusterSnapshot instances;
	const char *peer_of_1_0;
	ZklSource *source; /* the one being checked */
} Check;

/* A row with a hint is a failed item. The texts are in the database's encoding. */
static void
put_row(Check *check, const char *item, const char *detail, const char *hint)
{
	MemoryContext caller = MemoryContextSwitchTo(check->rows.scratch);

	zkl_rows_put(&check->rows, true, CStringGetTextDatum(item));
	zkl_rows_put(&check->rows, true, BoolGetDatum(hint == NULL));
	zkl_rows_put(&check->rows, true, CStringGetTextDatum(detail));
	zkl_rows_put(&check->rows, hint != NULL, hint != NULL ? CStringGetTextDatum(hint) : 0);
	zkl_rows_next(&check->rows);
	MemoryContextSwitchTo(caller);
}

static void
put_error(Check *check, const char *item, const ErrorData *error)
{
	put_row(check, item, zkl_health_describe(error), error->hint ? error->hint : "See the log.");
}

/*
 * Checks an item in a subtransaction, whose rollback releases what the item locked. The callback
 * returns the row's detail, or NULL if it needs no row. Returns whether the item passed.
 */
static bool
check_item(Check *check, const char *item, const char *(*examine)(Check *check))
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	int64 outer_limit_us = zkl_outage_limit(zkl_now_us() + CONNECTION_US);
	ErrorData *volatile error = NULL;
	const char *volatile detail = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		detail = examine(check);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	zkl_outage_limit(outer_limit_us);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	if (error != NULL)
		put_error(check, item, error);
	else if (detail != NULL)
		put_row(check, item, detail, NULL);
	return error == NULL;
}

static void
pause_briefly(int64 began_us)
{
	zkl_wait(ZKL_WAIT_FOR_ZOOKEEPER, began_us, zkl_now_us() + POLL_US);
}

static const char *
check_settings(Check *check)
{
	char name[ZKL_INSTANCE_NAME_SIZE];
	int64 began_us = zkl_now_us();

	zkl_slot_attach();

	/* A server accepts connections a moment before its workers run. */
	while (!zkl_workers_have_started() && zkl_now_us() < began_us + CONNECTION_US)
		pause_briefly(began_us);
	zkl_health_require_setup();
	zkl_settings_instance_name(name);
	return psprintf("instance \"%s\", zklock %s, %s \"zklock.auth\"", name, ZKL_RELEASE,
					zkl_settings_has_auth() ? "with" : "without");
}

static const char *
check_advisory_locks(Check *check)
{
	zkl_advisory_settings_require_current();
	if (zkl_advisory_reach == ZKL_ADVISORY_LOCAL)
		return "local to this instance";
	zkl_advisory_settings_require_usable();
	zkl_stand_ins_find(zkl_originals_find(F_PG_ADVISORY_LOCK_INT8));
	return psprintf("cluster-wide, in namespace \"%s\"", zkl_advisory_namespace());
}

static void
ask_for_servers(Check *check)
{
	ZklStatusBoard *status = &zkl_shared->status;
	uint64 wanted = ++status->checks_wanted;
	int64 began_us = zkl_now_us();

	check->servers = palloc(sizeof(status->servers));
	zkl_process_wake(&zkl_shared->worker);
	while (status->checks_done < wanted && zkl_now_us() < began_us + SERVERS_US)
		pause_briefly(began_us);
	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	check->server_count = status->checks_done >= wanted ? status->server_count : 0;
	memcpy(check->servers, status->servers, sizeof(status->servers));
	LWLockRelease(zkl_shared->status_lock);
}

static int
count_servers(const Check *check, ZklServerVerdict verdict)
{
	int count = 0;

	for (int i = 0; i < check->server_count; i++)
		count += check->servers[i].verdict == verdict;
	return count;
}

/* A worker that is still connecting cannot compare the servers, so it is asked again afterwards. */
static void
compare_servers(Check *check)
{
	int64 began_us;

	ask_for_servers(check);
	if (count_servers(check, ZKL_SERVER_UP) == 0)
		return;
	began_us = zkl_now_us();
	while (!zkl_shared->table->connected && zkl_now_us() < began_us + CONNECTION_US)
		pause_briefly(began_us);
	if (zkl_shared->table->connected)
		ask_for_servers(check);
}

/* One row for each host: it is enough that one of its addresses answers, as with "localhost". */
static void
put_servers(Check *check)
{
	for (int first = 0, next; first < check->server_count; first = next)
	{
		const ZklServerReport *shown = &check->servers[first];
		const char *label = shown->server.label;
		const char *item = psprintf("server %s", label);

		for (next = first;
			 next < check->server_count && strcmp(check->servers[next].server.label, label) == 0;
			 next++)
			if (check->servers[next].verdict > shown->verdict)
				shown = &check->servers[next];
		if (shown->verdict == ZKL_SERVER_DOWN)
			put_row(check, item, zkl_string_for_message(shown->server.problem),
					"Start it, or correct \"zklock.hosts\". A server answers only while a majority "
					"of its ensemble is up.");
		else if (shown->verdict == ZKL_SERVER_FOREIGN)
			put_row(check, item,
					psprintf("answers at %s, for another ensemble", shown->server.address),
					"Compare the server.N lines in its zoo.cfg with those of the others.");
		else
			put_row(check, item, psprintf("answers at %s", shown->server.address), NULL);
	}
}

static const char *
check_connection(Check *check)
{
	char server[ZKL_SERVER_SIZE];

	zkl_health_require_connection();
	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	strlcpy(server, zkl_shared->status.server, sizeof(server));
	LWLockRelease(zkl_shared->status_lock);
	return psprintf("to %s; a round trip takes %.1f ms", server,
					(double) zkl_shared->status.round_trip_us / ZKL_MS);
}

static const char *
check_ensemble(Check *check)
{
	int ours = count_servers(check, ZKL_SERVER_OURS);

	zkl_health_require_one_ensemble();
	if (ours == 0 || count_servers(check, ZKL_SERVER_UP) > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the servers could not be compared"),
				errhint("That takes a connection, and access to the root."));
	return psprintf("one, at all addresses that answer (%d of %d)", ours, check->server_count);
}

static const char *
check_access(Check *check)
{
	zkl_root_restore();
	return "the root is there, and takes tickets";
}

static const char *
check_lock(Check *check)
{
	const char *name = psprintf("zk_check %d %llx", MyProcPid, (unsigned long long) zkl_now_us());
	int64 began_us = zkl_now_us();
	ZklKey key;

	zkl_key_from_text(&key, cstring_to_text(name));
	if (!zkl_acquire(&(ZklKey *){&key}, 1,
					 &(ZklTerms){.scope = ZKL_SCOPE_TRANSACTION,
								 .mode = ZKL_EXCLUSIVE,
								 .permits = 1,
								 .guards_no_data = true},
					 CONNECTION_US))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("a new name was taken already"),
				errhint("Look for it in zk_locks."));
	return psprintf("a new name was locked in %.1f ms",
					(double) (zkl_now_us() - began_us) / ZKL_MS);
}

static void
put_timeout(Check *check)
{
	int granted_ms = (int) (zkl_shared->table->lease.timeout_us / ZKL_MS);
	int asked_ms = zkl_settings.session_timeout_ms;
	const ErrorData *error = zkl_health_catch(zkl_health_require_fast_link);

	if (error != NULL)
		put_error(check, "session timeout", error);
	else if (granted_ms == asked_ms)
		put_row(check, "session timeout", psprintf("%d ms, as asked", granted_ms), NULL);
	else
		put_row(check, "session timeout",
				psprintf("%d ms, though \"zklock.session_timeout\" is %d ms", granted_ms, asked_ms),
				"Keep the setting between the servers' minSessionTimeout and maxSessionTimeout. A "
				"new value applies once this instance has no lock.");
}

static const char *
show_root(const char *root)
{
	const char *path = psprintf("%s%s", zkl_settings.hosts.chroot, root);

	return path[0] != '\0' ? zkl_string_for_message(path) : "/";
}

static void
put_root(Check *check)
{
	ZklRootReport report;
	const char *own = show_root(zkl_settings.root);

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	report = zkl_shared->status.root;
	LWLockRelease(zkl_shared->status_lock);
	if (!report.is_known || strcmp(report.root, zkl_settings.root) == 0)
		put_row(check, "root", own, NULL);
	else if (report.status == ZKL_OK)
		put_row(check, "root", psprintf("%s, which is not the server-wide one", own), NULL);
	else
		put_row(check, "root", psprintf("%s; the server-wide one is unusable", own),
				"Correct \"zklock.root\" in the configuration file: instances find each other, and "
				"their deadlocks, under that.");
}

static const char *
check_instances(Check *check)
{
	check->instances = zkl_ask_peers(&(ZklQuestion){.topic = ZKL_ASK_COUNTERS});
	return NULL;
}

static void
put_instance(Check *check, const ZklInstance *instance)
{
	const ZklClusterSnapshot *all = &check->instances;
	const char *item =
		psprintf("instance %s", zkl_text_for_message(instance->name.bytes, instance->name.len));
	const char *release = instance->release.len > 0
							  ? zkl_text_for_message(instance->release.bytes, instance->release.len)
							  : "1.0";

	if (instance->answered && instance->release.len == 0)
		check->peer_of_1_0 = zkl_text_for_message(instance->name.bytes, instance->name.len);
	if (!instance->answered)
		put_row(check, item, "does not answer",
				"If it has stopped, it goes when its session expires. Else see its log.");
	else
		put_row(check, item,
				psprintf("zklock %s%s", release, instance == all->instances ? ", this one" : ""),
				NULL);
}

static const char *
check_source(Check *check)
{
	return zkl_report_on_source(check->source, check->peer_of_1_0);
}

static const char *
check_position(Check *check)
{
	zkl_report_require_published();
	return NULL;
}

static void
check_sources(Check *check)
{
	List *sources = zkl_sources_list();

	for (int i = 0; i < list_length(sources); i++)
	{
		check->source = list_nth(sources, i);
		check_item(check,
				   check->source->kind == ZKL_SOURCE_PRIMARY
					   ? "replication"
					   : psprintf("replication %s", NameStr(check->source->name)),
				   check_source);
	}
}

static void
check_items(Check *check)
{
	bool is_connected;

	if (!check_item(check, "settings", check_settings))
		return;
	check_item(check, "advisory locks", check_advisory_locks);
	compare_servers(check);
	put_servers(check);
	is_connected = check_item(check, "connection", check_connection);
	check_item(check, "ensemble", check_ensemble);
	put_root(check);
	if (!is_connected)
		return;
	put_timeout(check);
	if (!check_item(check, "access", check_access))
		return;
	check_item(check, "lock", check_lock);
	check_item(check, "instances", check_instances);
	for (int i = 0; i < check->instances.instance_count; i++)
		put_instance(check, &check->instances.instances[i]);
	check_item(check, "position", check_position);
	check_sources(check);
}

PG_FUNCTION_INFO_V1(zk_check);
Datum
zk_check(PG_FUNCTION_ARGS)
{
	Check check = {0};

	zkl_rows_begin(&check.rows, fcinfo);
	MemoryContextSwitchTo(check.rows.caller);
	check_items(&check);
	zkl_rows_end(&check.rows);
	return 0;
}

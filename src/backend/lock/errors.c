/*
 * errors.c
 *	  Words the errors of an SQL call that could not be served.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "backend/lock/arguments.h"
#include "backend/lock/errors.h"
#include "backend/process/activity.h"
#include "shared/settings.h"
#include "shared/state.h"

void
zkl_error_if_no_workers(void)
{
	if (!zkl_workers_have_started())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("zklock's background workers have not started"),
				errdetail("It needs two background worker slots."),
				errhint("Raise \"max_worker_processes\" and restart the server."));
}

void
zkl_error_slow_link(void)
{
	int64 round_trip_ms = zkl_shared->status.round_trip_us / ZKL_MS;

	ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
			errmsg("ZooKeeper answers too slowly for zklock's session timeout"),
			errdetail("A round trip takes %d ms.", (int) round_trip_ms),
			errhint("Raise \"zklock.session_timeout\", and the servers' maxSessionTimeout, to "
					"twenty times that."));
}

void
zkl_error_unreachable(void)
{
	const ZklTable *table = zkl_shared->table;
	char last_error[ZKL_ERROR_SIZE];

	zkl_error_if_no_workers();
	if (table->connected &&
		!zkl_lease_suits_round_trip(&table->lease, zkl_shared->status.round_trip_us))
		zkl_error_slow_link();
	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	strlcpy(last_error, zkl_shared->status.last_error, sizeof(last_error));
	LWLockRelease(zkl_shared->status_lock);
	ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
			errmsg("zklock could not reach ZooKeeper"),
			table->connected || last_error[0] == '\0'
				? errdetail("There was no answer in time.")
				: errdetail("The last error was: %s.", last_error),
			errhint("Check \"zklock.hosts\" and that a majority of the servers is running. To "
					"wait longer, raise \"zklock.connect_timeout\" and any timeout of the call."));
}

static _Noreturn void
report_rejection(ZklStatus status, const char *path)
{
	char *shown = zkl_string_for_message(path);

	if (status == ZKL_LOCAL_SESSION)
		ereport(
			ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("ZooKeeper allows this session no ephemeral znode"),
			errdetail("The server has localSessionsEnabled, but does not upgrade such sessions."),
			errhint("Set localSessionsUpgradingEnabled=true in the servers' zoo.cfg."));
	if (status == ZKL_NO_AUTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("ZooKeeper denied access to \"%s\"", shown),
				errdetail(zkl_settings_has_auth()
							  ? "The user or password in \"zklock.auth\" is wrong for this znode."
							  : "The znode is protected, and \"zklock.auth\" is not set."),
				errhint("Give every instance the same \"zklock.auth\"."));
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
			errmsg("ZooKeeper rejected a request for \"%s\"", shown),
			errhint("Look for a quota, or for an ephemeral znode, on that path."));
}

void
zkl_error_rejected(ZklStatus status, const char *path)
{
	/* The root may have been changed since the worker prepared it, so have the worker check. */
	zkl_shared->status.doubts_root = true;
	zkl_process_wake(&zkl_shared->worker);
	report_rejection(status, path);
}

void
zkl_error_unfit_root(ZklStatus status, const char *root, const char *other)
{
	if (status == ZKL_NODE_EXISTS)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("zklock root \"%s\" is nested with root \"%s\"",
					   zkl_string_for_message(root), zkl_string_for_message(other)),
				errhint("Set \"zklock.root\" so that neither is inside the other. If the other is "
						"out of use, delete its child \"%s\".",
						ZKL_RECORDS));
	if (status == ZKL_NO_NODE)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("the chroot in \"zklock.hosts\" does not exist in ZooKeeper"),
				errhint("Create that znode, or move the path into \"zklock.root\"."));
	report_rejection(status, root);
}

void
zkl_error_no_room(ZklAdmission admission)
{
	if (admission == ZKL_TABLE_FULL)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("zklock lock table is full"),
				errdetail("All %d entries are in use.", zkl_settings.max_locks),
				errhint("Raise \"zklock.max_locks\" and restart the server."));
	ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("zklock path budget is used up"),
			errdetail("The paths of one instance's locks in ZooKeeper may add up to 900 kB."),
			errhint("Release some locks, or use shorter names."));
}

void
zkl_error_outcome(ZklOutcome outcome, const ZklKey *key, int permits)
{
	const char *name = zkl_name_for_message(key);
	char directory[ZKL_DIRECTORY_SIZE];

	zkl_key_to_directory(key, directory);
	zkl_activity_count(ZKL_COUNT_DEADLOCKS, outcome == ZKL_UPGRADE_DEADLOCK);
	if (outcome == ZKL_UPGRADE_DEADLOCK)
		ereport(ERROR, errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
				errdetail("This backend holds zklock lock \"%s\" shared and asks for it exclusive, "
						  "behind an exclusive request that waits for the shared hold.",
						  name),
				errhint("Take the exclusive lock first, or release the shared one and retry."));
	if (outcome == ZKL_PERMITS_DIFFER)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("zklock name \"%s\" is in use with a different number of permits", name),
				errdetail(permits == 1 ? "This call asks for a lock, which is a semaphore of %d."
									   : "This call gives %d.",
						  permits),
				errhint("Give the permits that zk_locks shows for it, or use another name."));
	if (outcome == ZKL_COUNTER_EXHAUSTED)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("ZooKeeper has run out of sequence numbers for zklock lock \"%s\"", name),
				errhint("Release the lock and retry. If zklock did not make the znode \"%s\", "
						"delete it once it is empty.",
						zkl_string_for_message(directory)));
	zkl_error_rejected(outcome == ZKL_ACCESS_DENIED ? ZKL_NO_AUTH : ZKL_OTHER_ERROR, directory);
}

/*
 * The name is escaped to ASCII, which every client encoding has. Context callbacks are skipped,
 * since they could throw, or add text that is not ASCII.
 */
void
zkl_warn_unconfirmed(const char *message, const ZklKey *key, const char *detail, const char *hint)
{
	ErrorContextCallback *context = error_context_stack;
	char name[ZKL_ESCAPED_SIZE(ZKL_NAME_MAX)];

	if (key != NULL)
		zkl_text_escape(zkl_key_name(key), key->name_len, false, name);
	HOLD_INTERRUPTS();
	error_context_stack = NULL;
	ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
			key != NULL ? errmsg_internal("%s \"%s\"", message, name)
						: errmsg_internal("%s", message),
			detail != NULL ? errdetail_internal("%s", detail) : 0,
			hint != NULL ? errhint("%s", hint) : 0);
	error_context_stack = context;
	RESUME_INTERRUPTS();
}

/*
 * settings.c
 *	  Defines the zklock.* settings and keeps their parsed forms.
 *
 * A bad hosts or root in the configuration file is accepted here and fails each SQL call instead.
 * If it were rejected, the setting would fall back to the default, and this instance would lock
 * somewhere else.
 */
#include "postgres.h"

#include <limits.h>
#include <unistd.h>

#include "postmaster/postmaster.h"

#include "core/format/node.h"
#include "core/format/text.h"
#include "shared/compat.h"
#include "shared/settings.h"

ZklSettings zkl_settings;

static char *typed_hosts;
static char *typed_root;
static char *typed_instance_name;

static void
assign_hosts(const char *typed, void *extra)
{
	zkl_settings.hosts_problem = zkl_hosts_parse(typed ? typed : "", &zkl_settings.hosts);
}

static bool
check_root(char **typed, void **extra, GucSource source)
{
	char root[ZKL_ROOT_MAX + 1];
	const char *problem = zkl_root_clean(*typed, root);

	if (problem == NULL || source < PGC_S_INTERACTIVE)
		return true;
	GUC_check_errdetail("%s", problem);
	GUC_check_errhint("Write a ZooKeeper path, such as \"/zklock\".");
	return false;
}

static void
assign_root(const char *typed, void *extra)
{
	zkl_settings.root_problem = zkl_root_clean(typed, zkl_settings.root);
	zkl_settings.root_len = (int) strlen(zkl_settings.root);
}

static const char *
show_auth(void)
{
	return zkl_settings_has_auth() ? "********" : "";
}

static void
define_strings(void)
{
	DefineCustomStringVariable("zklock.hosts", "ZooKeeper's connect string.", NULL, &typed_hosts,
							   "", PGC_SIGHUP, 0, NULL, assign_hosts, NULL);
	DefineCustomStringVariable("zklock.root", "The parent znode of the locks.", NULL, &typed_root,
							   "/zklock", PGC_SUSET, 0, check_root, assign_root, NULL);
	DefineCustomStringVariable("zklock.instance_name", "How this instance shows to the others.",
							   "By default, cluster_name or else host:port.", &typed_instance_name,
							   "", PGC_SIGHUP, 0, NULL, NULL, NULL);

	/*
	 * This needs a restart: a reload would log the new value, and pg_settings would show it as
	 * reset_val.
	 */
	DefineCustomStringVariable("zklock.auth", "Digest credentials for ZooKeeper, as user:password.",
							   NULL, &zkl_settings.auth, "", PGC_POSTMASTER,
							   GUC_SUPERUSER_ONLY | GUC_NO_SHOW_ALL, NULL, NULL, show_auth);
}

static void
define_duration(const char *name, const char *description, int *value_ms, int default_ms,
				int min_ms, int max_ms, GucContext context)
{
	DefineCustomIntVariable(name, description, NULL, value_ms, default_ms, min_ms, max_ms, context,
							GUC_UNIT_MS, NULL, NULL, NULL);
}

void
zkl_settings_define(void)
{
	define_strings();
	define_duration("zklock.session_timeout", "How long a vanished machine keeps its locks.",
					&zkl_settings.session_timeout_ms, 30000, 100, 3600 * 1000, PGC_SIGHUP);

	/* With ZooKeeper's usual settings, it takes over ten seconds to replace a frozen leader. */
	define_duration("zklock.connect_timeout",
					"How long a call waits for a connection to ZooKeeper.",
					&zkl_settings.connect_timeout_ms, 20000, 1, INT_MAX, PGC_USERSET);
	define_duration("zklock.max_hold_time",
					"Terminates a backend that holds a lock for longer; 0 turns this off.",
					&zkl_settings.max_hold_time_ms, 0, 0, INT_MAX, PGC_USERSET);
	define_duration(
		"zklock.linger",
		"How long a lock in steady use stays with this instance; 0 makes each release synchronous.",
		&zkl_settings.linger_ms, 12000, 0, 600000, PGC_USERSET);
	DefineCustomBoolVariable("zklock.fair", "Serves requests strictly in the order of asking.",
							 "When off, a backend may overtake for a few milliseconds.",
							 &zkl_settings.fair, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("zklock.wait_for_replication",
							 "Grants a lock only once its earlier holders' commits have arrived.",
							 NULL, &zkl_settings.wait_for_replication, true, PGC_USERSET, 0, NULL,
							 NULL, NULL);
	DefineCustomIntVariable("zklock.max_locks", "The most locks held or awaited on this instance.",
							NULL, &zkl_settings.max_locks, 10000, 4, 1000000, PGC_POSTMASTER, 0,
							NULL, NULL, NULL);
	MarkGUCPrefixReserved("zklock");
}

static void
report_malformed(const char *setting, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR), errmsg("\"%s\" is malformed", setting),
			errdetail("%s", problem), errhint("%s", hint));
}

void
zkl_settings_require_usable(void)
{
	if (zkl_settings.hosts_problem)
		report_malformed(
			"zklock.hosts", zkl_settings.hosts_problem,
			"Write it as \"zk1:2181,zk2:2181,zk3:2181\" and reload the configuration.");
	if (zkl_settings.hosts.count == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"zklock.hosts\" is not set"),
				errhint("Set it to your ZooKeeper servers, as in \"zk1:2181,zk2:2181,zk3:2181\", "
						"and reload the configuration."));
	if (zkl_settings.root_problem)
		report_malformed(
			"zklock.root", zkl_settings.root_problem,
			"Write a ZooKeeper path, such as \"/zklock\", and reload the configuration.");
	if (zkl_settings_has_auth() && strchr(zkl_settings.auth, ':') == NULL)
		report_malformed("zklock.auth", "It has no colon.",
						 "Write it as \"user:password\" and restart the server.");
}

bool
zkl_settings_has_auth(void)
{
	return zkl_settings.auth != NULL && zkl_settings.auth[0] != '\0';
}

void
zkl_settings_instance_name(char *name)
{
	const char *typed = typed_instance_name + strspn(typed_instance_name, " \t");
	char host[ZKL_INSTANCE_NAME_SIZE - sizeof(":65535") + 1] = "";
	size_t len;

	if (typed[0] != '\0' || cluster_name[0] != '\0')
		strlcpy(name, typed[0] != '\0' ? typed : cluster_name, ZKL_INSTANCE_NAME_SIZE);
	else
	{
		gethostname(host, sizeof(host) - 1);
		snprintf(name, ZKL_INSTANCE_NAME_SIZE, "%s:%d", host, PostPortNumber);
	}
	for (len = strlen(name); len > 0 && name[len - 1] == ' '; len--)
		name[len - 1] = '\0';

	/* The name is shown in databases of any encoding. */
	zkl_text_to_ascii(zkl_text(name), name, ZKL_INSTANCE_NAME_SIZE);
}

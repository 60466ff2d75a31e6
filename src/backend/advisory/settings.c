/*
 * settings.c
 *	  Defines the settings that make advisory locks cluster-wide.
 *
 * Both are strings, and a bad value in the configuration file is accepted here and fails each call
 * instead. If it were rejected, a misspelt "cluster" would leave the locks local.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "backend/advisory/settings.h"
#include "backend/lock/arguments.h"
#include "shared/compat.h"

#define REACH_HINT "Write \"local\" or \"cluster\"."
#define NAMESPACE_HINT "Give a name of at most " CppAsString2(ZKL_ADVISORY_NAMESPACE_MAX) " bytes."

ZklAdvisoryReach zkl_advisory_reach;

static char *typed_reach;
static char *typed_namespace;
static char clean_namespace[ZKL_ADVISORY_NAMESPACE_MAX + 1];
static bool is_namespace_too_long;
static void (*leave_local)(void);

static ZklAdvisoryReach
parse_reach(const char *typed)
{
	if (zkl_is_word(typed, "local"))
		return ZKL_ADVISORY_LOCAL;
	return zkl_is_word(typed, "cluster") ? ZKL_ADVISORY_CLUSTER : ZKL_ADVISORY_MALFORMED;
}

static bool
check_reach(char **typed, void **extra, GucSource source)
{
	GUC_check_errhint(REACH_HINT);
	return parse_reach(*typed) != ZKL_ADVISORY_MALFORMED || source < PGC_S_INTERACTIVE;
}

static void
assign_reach(const char *typed, void *extra)
{
	bool was_local = zkl_advisory_reach == ZKL_ADVISORY_LOCAL;

	zkl_advisory_reach = parse_reach(typed);
	if (was_local && zkl_advisory_reach != ZKL_ADVISORY_LOCAL)
		leave_local();
}

static bool
check_namespace(char **typed, void **extra, GucSource source)
{
	GUC_check_errhint(NAMESPACE_HINT);
	return zkl_text_trimmed(*typed).len <= ZKL_ADVISORY_NAMESPACE_MAX || source < PGC_S_INTERACTIVE;
}

static void
assign_namespace(const char *typed, void *extra)
{
	ZklText text = zkl_text_trimmed(typed);

	is_namespace_too_long = text.len > ZKL_ADVISORY_NAMESPACE_MAX;
	strlcpy(clean_namespace, text.bytes, is_namespace_too_long ? 1 : text.len + 1);
}

void
zkl_advisory_settings_define(void (*on_leaving_local)(void))
{
	leave_local = on_leaving_local;
	DefineCustomStringVariable(
		"zklock.advisory_locks", "Where PostgreSQL's advisory locks hold: local or cluster.", NULL,
		&typed_reach, "local", PGC_SUSET, 0, check_reach, assign_reach, NULL);
	DefineCustomStringVariable("zklock.advisory_namespace",
							   "Databases with the same value share their advisory locks.",
							   "By default, the database's name.", &typed_namespace, "", PGC_SUSET,
							   0, check_namespace, assign_namespace, NULL);
}

void
zkl_advisory_settings_require_usable(void)
{
	if (zkl_advisory_reach == ZKL_ADVISORY_MALFORMED)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("\"zklock.advisory_locks\" is malformed"),
				errdetail("It is \"%s\".", typed_reach), errhint(REACH_HINT));
	if (is_namespace_too_long)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("\"zklock.advisory_namespace\" is too long"), errhint(NAMESPACE_HINT));
}

/* What a new connection would get from ALTER ROLE and ALTER DATABASE, unless this one chose. */
#define STORED_REACH_QUERY                                                                         \
	"SELECT split_part(entry, '=', 2) "                                                            \
	"FROM pg_catalog.pg_db_role_setting, unnest(setconfig) entry, pg_catalog.pg_settings "         \
	"WHERE name = 'zklock.advisory_locks' AND source NOT IN ('client', 'session') "                \
	"AND split_part(entry, '=', 1) = name AND setdatabase IN (0, %u) AND setrole IN (0, %u) "      \
	"ORDER BY setrole DESC, setdatabase DESC LIMIT 1"

void
zkl_advisory_settings_require_current(void)
{
	bool is_stale;

	SPI_connect();
	SPI_execute(psprintf(STORED_REACH_QUERY, MyDatabaseId, GetAuthenticatedUserId()), true, 0);
	is_stale = SPI_processed > 0 &&
			   parse_reach(SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)) !=
				   zkl_advisory_reach;
	SPI_finish();
	if (is_stale)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"zklock.advisory_locks\" was changed after this connection began"),
				errdetail("Here it is still \"%s\".", typed_reach),
				errhint("Reconnect, and have the applications and their pooler reconnect."));
}

const char *
zkl_advisory_namespace(void)
{
	/* A database cannot be renamed while anybody is connected to it. */
	static char database[NAMEDATALEN];

	if (clean_namespace[0] != '\0')
		return clean_namespace;
	if (database[0] == '\0')
		strlcpy(database, get_database_name(MyDatabaseId), sizeof(database));
	return database;
}

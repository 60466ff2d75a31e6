/*
 * settings.c
 *	  Defines the settings that make advisory locks cluster-wide.
 *
 * Both are strings, and a bad value in the configuration file is accepted here and fails each call
 * instead. If it were rejected, a misspelt "cluster" would leave the locks local.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "parser/scansup.h"
#include "utils/lsyscache.h"

#include "backend/advisory/settings.h"
#include "core/format/text.h"
#include "shared/compat.h"

#define REACH_HINT "Write \"local\" or \"cluster\"."
#define NAMESPACE_HINT "Give a name of at most " CppAsString2(ZKL_ADVISORY_NAMESPACE_MAX) " bytes."

ZklAdvisoryReach zkl_advisory_reach;

static char *typed_reach;
static char *typed_namespace;
static char clean_namespace[ZKL_ADVISORY_NAMESPACE_MAX + 1];
static bool is_namespace_too_long;
static void (*leave_local)(void);

static ZklText
trim(const char *typed)
{
	ZklText text;

	while (scanner_isspace(*typed))
		typed++;
	text = zkl_text(typed);
	while (text.len > 0 && scanner_isspace(typed[text.len - 1]))
		text.len--;
	return text;
}

static bool
is_word(ZklText text, const char *word)
{
	return text.len == (int) strlen(word) && pg_strncasecmp(text.bytes, word, text.len) == 0;
}

static ZklAdvisoryReach
parse_reach(const char *typed)
{
	if (is_word(trim(typed), "local"))
		return ZKL_ADVISORY_LOCAL;
	return is_word(trim(typed), "cluster") ? ZKL_ADVISORY_CLUSTER : ZKL_ADVISORY_MALFORMED;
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
	return trim(*typed).len <= ZKL_ADVISORY_NAMESPACE_MAX || source < PGC_S_INTERACTIVE;
}

static void
assign_namespace(const char *typed, void *extra)
{
	ZklText text = trim(typed);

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

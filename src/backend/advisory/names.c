/*
 * names.c
 *	  Names an advisory key "advisory:<namespace>:42", or "advisory:<namespace>:1,2".
 *
 * The root and the namespace may change while a lock is held, so each pair of them is remembered
 * for as long as an unlock may need it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "backend/advisory/names.h"
#include "backend/advisory/settings.h"
#include "shared/settings.h"

/* The last field of an advisory tag. */
#define ONE_KEY 1
#define TWO_KEYS 2

#define PREFIX_SIZE (sizeof("advisory::") + MAX_CONVERSION_GROWTH * ZKL_ADVISORY_NAMESPACE_MAX)
#define NUMBERS_SIZE sizeof("-2147483648,-2147483648")

StaticAssertDecl(PREFIX_SIZE + NUMBERS_SIZE <= ZKL_NAME_MAX, "an advisory name may be too long");

typedef struct Prefix
{
	char root[ZKL_ROOT_MAX + 1];
	char typed_namespace[ZKL_ADVISORY_NAMESPACE_MAX + 1];
	char utf8[PREFIX_SIZE];
	int len;
} Prefix;

static List *prefixes; /* the last one used is first */

LOCKTAG
zkl_advisory_tag_of_one(int64 key)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (key >> 32), (uint32) key, ONE_KEY);
	return tag;
}

LOCKTAG
zkl_advisory_tag_of_two(int32 first, int32 second)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, first, second, TWO_KEYS);
	return tag;
}

static void
make_key(ZklKey *key, const Prefix *prefix, const LOCKTAG *tag)
{
	char name[PREFIX_SIZE + NUMBERS_SIZE];
	int len = prefix->len;

	memcpy(name, prefix->utf8, len);
	if (tag->locktag_field4 == ONE_KEY)
		len += pg_lltoa((int64) ((uint64) tag->locktag_field2 << 32 | tag->locktag_field3),
						name + len);
	else
	{
		len += pg_ltoa((int32) tag->locktag_field2, name + len);
		name[len++] = ',';
		len += pg_ltoa((int32) tag->locktag_field3, name + len);
	}
	zkl_key_init(key, prefix->root, (int) strlen(prefix->root), name, len);
}

static void
add_prefix(const char *typed_namespace)
{
	const char *utf8 = pg_server_to_any(typed_namespace, (int) strlen(typed_namespace), PG_UTF8);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Prefix *prefix = palloc(sizeof(Prefix));

	strlcpy(prefix->root, zkl_settings.root, sizeof(prefix->root));
	strlcpy(prefix->typed_namespace, typed_namespace, sizeof(prefix->typed_namespace));
	prefix->len = snprintf(prefix->utf8, sizeof(prefix->utf8), "advisory:%s:", utf8);
	if (!zkl_holds_has_advisory_session_locks())
	{
		list_free_deep(prefixes);
		prefixes = NIL;
	}
	prefixes = lcons(prefix, prefixes);
	MemoryContextSwitchTo(caller);
}

static const Prefix *
current_prefix(void)
{
	const char *typed_namespace = zkl_advisory_namespace();

	for (int i = 0; i < list_length(prefixes); i++)
	{
		Prefix *prefix = list_nth(prefixes, i);

		if (strcmp(prefix->root, zkl_settings.root) != 0 ||
			strcmp(prefix->typed_namespace, typed_namespace) != 0)
			continue;
		for (; i > 0; i--)
			lfirst(list_nth_cell(prefixes, i)) = list_nth(prefixes, i - 1);
		linitial(prefixes) = prefix;
		return prefix;
	}
	add_prefix(typed_namespace);
	return linitial(prefixes);
}

void
zkl_advisory_key(ZklKey *key, const LOCKTAG *tag)
{
	make_key(key, current_prefix(), tag);
}

ZklHold *
zkl_advisory_find_session_hold(const LOCKTAG *tag, ZklMode mode)
{
	for (int i = 0; i < list_length(prefixes); i++)
	{
		ZklKey key;
		ZklHold *hold;

		make_key(&key, list_nth(prefixes, i), tag);
		hold = zkl_holds_find_exactly(&key);
		if (hold != NULL && hold->counts[ZKL_SCOPE_ADVISORY_SESSION][mode == ZKL_SHARED] > 0)
			return hold;
	}
	return NULL;
}

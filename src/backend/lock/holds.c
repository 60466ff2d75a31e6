/*
 * holds.c
 *	  Counts the locks that this backend holds, by scope, mode and subtransaction.
 *
 * Taking a held lock again changes only these counts: the shared table hears of the first hold,
 * a downgrade and the last release. Ending a transaction or a savepoint costs only what it took.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/pg_list.h"
#include "storage/lock.h"
#include "utils/memutils.h"

#include "backend/lock/hold_time.h"
#include "backend/lock/holds.h"
#include "backend/lock/keys.h"
#include "backend/process/frontend.h"
#include "backend/process/slot.h"
#include "core/lock/request.h"
#include "core/lock/ticket.h"
#include "shared/settings.h"

/* One subtransaction's count of one lock in one mode. */
typedef struct ZklLevel
{
	dlist_node link;
	ZklHold *hold;
	struct ZklLevel *outer;
	int nest_level;
	bool shared;
	int64 count;
} ZklLevel;

static MemoryContext memory;
static HTAB *by_key;
static List *roots_used;
static ZklKey *last_released;
static int hold_count;
static int path_bytes;
static int64 advisory_session_count;
static dlist_head holds = DLIST_STATIC_INIT(holds);
static dlist_head levels = DLIST_STATIC_INIT(levels); /* by nest level */

void
zkl_holds_init(void)
{
	memory = AllocSetContextCreate(TopMemoryContext, "zklock holds", ALLOCSET_DEFAULT_SIZES);
	by_key = zkl_keys_create_table(memory, "zklock holds", sizeof(ZklHold));
}

ZklHold *
zkl_holds_find_exactly(const ZklKey *key)
{
	return hash_search(by_key, &key, HASH_FIND, NULL);
}

ZklHold *
zkl_holds_find(const ZklKey *key)
{
	ZklHold *hold = zkl_holds_find_exactly(key);

	for (int i = list_length(roots_used) - 1; i >= 0 && hold == NULL; i--)
	{
		const char *root = list_nth(roots_used, i);
		ZklKey other;

		zkl_key_init(&other, root, (int) strlen(root), zkl_key_name(key), key->name_len);
		hold = zkl_holds_find_exactly(&other);
	}
	return hold;
}

static void
note_root(void)
{
	MemoryContext caller;

	for (int i = list_length(roots_used) - 1; i >= 0; i--)
		if (strcmp(list_nth(roots_used, i), zkl_settings.root) == 0)
			return;
	caller = MemoryContextSwitchTo(memory);
	roots_used = lappend(roots_used, pstrdup(zkl_settings.root));
	MemoryContextSwitchTo(caller);
}

/* No one backend may leave the others without room. */
static int
own_share(int limit)
{
	return limit / 4 * 3 + limit % 4 * 3 / 4;
}

void
zkl_holds_require_room(int count)
{
	if (count > own_share(zkl_settings.max_locks))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("this backend asks for too many zklock locks"),
				errdetail("One backend may have %d, three quarters of \"zklock.max_locks\".",
						  own_share(zkl_settings.max_locks)),
				errhint("Release some, or raise \"zklock.max_locks\" and restart the server."));
}

static ZklHold *
add_hold(const ZklKey *key, int permits)
{
	char directory[ZKL_DIRECTORY_SIZE];
	int directory_len = zkl_key_to_directory(key, directory);
	int bytes = zkl_ticket_path_bytes(zkl_shared->table, directory_len);
	ZklKey *copy;
	ZklHold *hold;

	zkl_holds_require_room(hold_count + 1);
	if (path_bytes + bytes > own_share(ZKL_PATH_BUDGET))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the names of this backend's zklock locks are too long in total"),
				errdetail("Their paths in ZooKeeper may add up to %d bytes, three quarters of the "
						  "instance's path budget.",
						  own_share(ZKL_PATH_BUDGET)),
				errhint("Release some locks, or use shorter names."));

	/* This backend's first hold. */
	if (unlikely(roots_used == NIL))
		zkl_frontend_watch();
	note_root();
	copy = zkl_keys_duplicate(memory, key);
	hold = hash_search(by_key, &copy, HASH_ENTER, NULL);
	*hold = (ZklHold){.key = copy,
					  .directory_len = directory_len,
					  .path_bytes = bytes,
					  .permits = permits,
					  .deadline_us = ZKL_NEVER};
	dlist_push_tail(&holds, &hold->link);
	hold_count++;
	path_bytes += bytes;
	return hold;
}

ZklHold *
zkl_holds_reserve(const ZklKey *key, const ZklTerms *terms)
{
	static ZklLevel *spare;
	bool shared = terms->mode == ZKL_SHARED;
	int nest_level = GetCurrentTransactionNestLevel();
	ZklHold *hold = zkl_holds_find_exactly(key);
	ZklLevel *outer;

	if (spare == NULL)
		spare = MemoryContextAlloc(memory, sizeof(ZklLevel));
	if (hold == NULL)
		hold = add_hold(key, terms->permits);
	outer = hold->levels[shared];
	if (terms->scope == ZKL_SCOPE_TRANSACTION && (outer == NULL || outer->nest_level < nest_level))
	{
		*spare =
			(ZklLevel){.hold = hold, .outer = outer, .nest_level = nest_level, .shared = shared};
		dlist_push_tail(&levels, &spare->link);
		hold->levels[shared] = spare;
		spare = NULL;
	}
	return hold;
}

static int64
count_in(const ZklHold *hold, ZklScope scope)
{
	return hold->counts[scope][false] + hold->counts[scope][true];
}

/* Copies the counts into the shared request, where the views read them as two scopes. */
static void
publish_counts(const ZklHold *hold)
{
	int64 counts[] = {count_in(hold, ZKL_SCOPE_SESSION) +
						  count_in(hold, ZKL_SCOPE_ADVISORY_SESSION),
					  count_in(hold, ZKL_SCOPE_TRANSACTION)};

	for (int scope = 0; scope < 2 && hold->request != NULL; scope++)
		atomic_store_explicit(&hold->request->counts[scope], Min(counts[scope], PG_UINT32_MAX),
							  memory_order_relaxed);
}

static void
add_count(ZklHold *hold, const ZklTerms *terms, int change)
{
	bool shared = terms->mode == ZKL_SHARED;

	hold->counts[terms->scope][shared] += change;
	if (terms->scope == ZKL_SCOPE_TRANSACTION)
		hold->levels[shared]->count += change;
	else if (terms->scope == ZKL_SCOPE_ADVISORY_SESSION)
		advisory_session_count += change;
}

void
zkl_holds_add(ZklHold *hold, const ZklTerms *terms, ZklRequest *granted)
{
	add_count(hold, terms, 1);
	publish_counts(hold);
	if (granted == NULL)
		return;
	if (hold->request != NULL)
	{
		zkl_request_release(zkl_step_begin(), hold->request);
		zkl_step_end();
	}
	else if (zkl_settings.max_hold_time_ms > 0)
		zkl_hold_time_start(hold);
	hold->request = granted;
	publish_counts(hold);
}

static void
remove_hold(ZklHold *hold)
{
	ZklKey *key = hold->key;

	if (hold->deadline_us != ZKL_NEVER)
		zkl_hold_time_stop(hold);
	if (hold->request != NULL)
	{
		zkl_request_release(zkl_step_begin(), hold->request);
		zkl_step_end();
	}
	dlist_delete(&hold->link);
	hold_count--;
	path_bytes -= hold->path_bytes;
	hash_search(by_key, &key, HASH_REMOVE, NULL);
	if (last_released != NULL)
		pfree(last_released);
	last_released = key;
}

static bool
is_counted(const ZklHold *hold, bool shared)
{
	return hold->counts[ZKL_SCOPE_SESSION][shared] > 0 ||
		   hold->counts[ZKL_SCOPE_ADVISORY_SESSION][shared] > 0 || hold->levels[shared] != NULL;
}

/* Releases or downgrades the shared request if the counts no longer call for it. */
static void
reconcile(ZklHold *hold)
{
	publish_counts(hold);
	if (is_counted(hold, false))
		return;
	if (!is_counted(hold, true))
		remove_hold(hold);
	else if (hold->request->mode == ZKL_EXCLUSIVE)
	{
		zkl_request_downgrade(zkl_step_begin(), hold->request);
		zkl_step_end();
	}
}

static void
remove_level(ZklLevel *level)
{
	level->hold->levels[level->shared] = level->outer;
	dlist_delete(&level->link);
	pfree(level);
}

void
zkl_holds_unreserve(ZklHold *hold, const ZklTerms *terms)
{
	ZklLevel *level = hold->levels[terms->mode == ZKL_SHARED];

	if (level != NULL && level->count == 0)
		remove_level(level);
	reconcile(hold);
}

bool
zkl_holds_subtract(ZklHold *hold, const ZklTerms *terms)
{
	if (hold->counts[terms->scope][terms->mode == ZKL_SHARED] == 0)
		return false;
	add_count(hold, terms, -1);
	zkl_holds_unreserve(hold, terms);
	return true;
}

void
zkl_holds_release_session(ZklScope scope)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &holds)
	{
		ZklHold *hold = dlist_container(ZklHold, link, iter.cur);

		memset(hold->counts[scope], 0, sizeof(hold->counts[scope]));
		reconcile(hold);
	}
	if (scope == ZKL_SCOPE_ADVISORY_SESSION)
		advisory_session_count = 0;
}

void
zkl_holds_release_both_session_scopes(void)
{
	zkl_holds_release_session(ZKL_SCOPE_SESSION);
	zkl_holds_release_session(ZKL_SCOPE_ADVISORY_SESSION);
}

void
zkl_holds_release_advisory_session_locks(void)
{
	zkl_holds_release_session(ZKL_SCOPE_ADVISORY_SESSION);
	LockReleaseSession(USER_LOCKMETHOD);
}

static ZklLevel *
level_from(dlist_node *link, int nest_level)
{
	ZklLevel *level = link != &levels.head ? dlist_container(ZklLevel, link, link) : NULL;

	return level != NULL && level->nest_level >= nest_level ? level : NULL;
}

void
zkl_holds_release_transaction(int from_nest_level)
{
	ZklLevel *level;

	while ((level = level_from(levels.head.prev, from_nest_level)) != NULL)
	{
		ZklHold *hold = level->hold;
		const ZklLevel *other = hold->levels[!level->shared];

		hold->counts[ZKL_SCOPE_TRANSACTION][level->shared] -= level->count;
		remove_level(level);

		/* If the other mode's count is about to go too, skip the needless downgrade. */
		if (other == NULL || other->nest_level < from_nest_level)
			reconcile(hold);
	}
}

void
zkl_holds_move_level(ZklHold *hold, int nest_level)
{
	ZklLevel *level = hold->levels[false];

	while (level->outer != NULL)
		level = level->outer;
	level->nest_level = nest_level;
}

void
zkl_holds_commit_level(int nest_level)
{
	dlist_node *link = levels.head.prev;
	ZklLevel *level;

	while ((level = level_from(link, nest_level)) != NULL)
	{
		link = link->prev;
		level->nest_level = nest_level - 1;
		if (level->outer != NULL && level->outer->nest_level == level->nest_level)
		{
			level->outer->count += level->count;
			remove_level(level);
		}
	}
}

bool
zkl_holds_has_transaction_locks(void)
{
	return !dlist_is_empty(&levels);
}

bool
zkl_holds_has_advisory_session_locks(void)
{
	return advisory_session_count > 0;
}

const ZklHold *
zkl_holds_oldest(void)
{
	return dlist_is_empty(&holds) ? NULL : dlist_head_element(ZklHold, link, &holds);
}

const ZklKey *
zkl_holds_last_released(void)
{
	return last_released;
}

/*
 * holds.h
 *	  The locks that this backend holds, counted by scope and mode.
 */
#ifndef ZKL_BACKEND_LOCK_HOLDS_H
#define ZKL_BACKEND_LOCK_HOLDS_H

#include "lib/ilist.h"

#include "core/lock/table.h"

typedef enum ZklScope
{
	ZKL_SCOPE_SESSION,
	ZKL_SCOPE_TRANSACTION,
	ZKL_SCOPE_ADVISORY_SESSION, /* pg_advisory_lock's, which zk_unlock must not release */
} ZklScope;

#define ZKL_SCOPES 3

/* The views show an advisory session lock as any other session lock. */
static inline ZklScope
zkl_scope_shown(ZklScope scope)
{
	return scope == ZKL_SCOPE_TRANSACTION ? ZKL_SCOPE_TRANSACTION : ZKL_SCOPE_SESSION;
}

/* Nest levels: that of a transaction outside any savepoint, and one that outlasts its end. */
#define ZKL_TOP_LEVEL 1
#define ZKL_LASTING_LEVEL 0

/* How a lock is asked for. A semaphore of one is an exclusive lock. */
typedef struct ZklTerms
{
	ZklScope scope;
	ZklMode mode;
	int permits;
	bool guards_no_data; /* so it need not pass the gate */
	int64 waited_us;	 /* the part of lock_timeout that the caller has used up */
} ZklTerms;

typedef struct ZklHold
{
	ZklKey *key;
	dlist_node link;
	ZklRequest *request; /* NULL while it is only reserved */
	int directory_len;
	int path_bytes;
	int permits;
	int64 counts[ZKL_SCOPES][2]; /* by scope, then by whether shared */
	struct ZklLevel *levels[2];	 /* by whether shared: the innermost subtransaction's count */
	int64 deadline_us;			 /* under max_hold_time, or ZKL_NEVER */
	dlist_node timed_link;
} ZklHold;

extern void zkl_holds_init(void);

/* Finds the name's hold under the key's root, or else under any that this backend has used. */
extern ZklHold *zkl_holds_find(const ZklKey *key);
extern ZklHold *zkl_holds_find_exactly(const ZklKey *key);

/* Raises an error if this count of locks exceeds one backend's share of the table. */
extern void zkl_holds_require_room(int count);

/* Allocates all that recording a grant needs. Follow it with zkl_holds_add or _unreserve. */
extern ZklHold *zkl_holds_reserve(const ZklKey *key, const ZklTerms *terms);
extern void zkl_holds_unreserve(ZklHold *hold, const ZklTerms *terms);

/* Counts one more hold. A granted request, if given, replaces the hold's earlier request. */
extern void zkl_holds_add(ZklHold *hold, const ZklTerms *terms, ZklRequest *granted);

/* None of these throws. The caller then waits for ZooKeeper to confirm the releases. */
extern bool zkl_holds_subtract(ZklHold *hold, const ZklTerms *terms);
extern void zkl_holds_release_session(ZklScope scope);
extern void zkl_holds_release_both_session_scopes(void);
extern void zkl_holds_release_transaction(int from_nest_level);

/* Releases all of pg_advisory_lock's locks: zklock's, and then PostgreSQL's own. */
extern void zkl_holds_release_advisory_session_locks(void);

/*
 * Moves an exclusive transaction lock between ZKL_TOP_LEVEL and ZKL_LASTING_LEVEL. The list of
 * levels is not sorted again, so the lock must be the oldest at the top level, or the newest at the
 * lasting one. Never throws.
 */
extern void zkl_holds_move_level(ZklHold *hold, int nest_level);

/* At a savepoint's release, passes its locks on to the enclosing level. */
extern void zkl_holds_commit_level(int nest_level);

extern bool zkl_holds_has_transaction_locks(void);
extern bool zkl_holds_has_advisory_session_locks(void);

/* NULL if there is no hold. */
extern const ZklHold *zkl_holds_oldest(void);

/* NULL before the first release. */
extern const ZklKey *zkl_holds_last_released(void);

#endif

/*
 * table.h
 *	  The state of one instance: its locks, their tickets and the requests on those.
 *
 * One lock, the caller's, guards everything here. Fields marked _Atomic are written under it too,
 * unless they say otherwise, and may be read without it.
 */
#ifndef ZKL_TABLE_H
#define ZKL_TABLE_H

#include "core/lease.h"
#include "core/list.h"
#include "core/name.h"
#include "core/node.h"

/*
 * ZooKeeper logs all of a session's ephemeral paths in one record when it ends, and cannot load a
 * log with too large a record. This leaves 1 kB of 900 to the instance's own registration.
 */
#define ZKL_PATH_BUDGET 899000

typedef struct ZklLock ZklLock;
typedef struct ZklTicket ZklTicket;

/* A backend, as the core knows it. */
typedef struct ZklOwner
{
	_Atomic uint32_t epoch;		 /* of its oldest hold; ZKL_NO_EPOCH while it has none */
	_Atomic(ZklLock *) vanished; /* a lock that it holds and whose ticket is gone */
	_Atomic int unsettled;		 /* releases that ZooKeeper has yet to confirm */
	uint32_t settle_round;		 /* claims from another round are no longer awaited */
	int held;
	char silent_instance[ZKL_INSTANCE_NAME_SIZE]; /* explains ZKL_REFUSED_BY_SILENCE */
} ZklOwner;

typedef enum ZklOutcome
{
	ZKL_WAITING,
	ZKL_GRANTED,
	ZKL_REFUSED,
	ZKL_REFUSED_BY_SILENCE, /* the ticket ahead belongs to an instance that does not answer */
	ZKL_UPGRADE_DEADLOCK,
	ZKL_PERMITS_DIFFER,
	ZKL_ROOT_MISSING,
	ZKL_COUNTER_EXHAUSTED,
	ZKL_ACCESS_DENIED,
	ZKL_REJECTED /* by ZooKeeper, for any other reason */
} ZklOutcome;

typedef enum ZklTokenState
{
	ZKL_TOKEN_UNASKED,
	ZKL_TOKEN_WANTED,
	ZKL_TOKEN_WRITING,
	ZKL_TOKEN_KNOWN,
	ZKL_TOKEN_FAILED
} ZklTokenState;

/* One backend's wait for a lock, and then its hold. Only its owner frees it. */
typedef struct ZklRequest
{
	ZklLink link;	   /* in its ticket's holders or waiters */
	ZklTicket *ticket; /* NULL once it has failed */
	ZklOwner *owner;
	uint64_t id;		 /* never reused */
	uint64_t began_call; /* calls from this number on were sent after it asked, or became a try */
	int64_t since_us;	 /* when it began to wait, or to hold */
	int64_t linger_us;
	int64_t token;
	_Atomic uint32_t counts[2]; /* of holds, by scope; its owner's, with no lock, and only shown */
	_Atomic ZklTokenState token_state;
	_Atomic ZklOutcome outcome;
	ZklMode mode;
	bool is_try;	  /* undecided, and so no witness against others */
	bool overtakes;	  /* zklock.fair is off */
	bool paid_ticket; /* the first that its ticket served */
} ZklRequest;

/* A backend that waits until ZooKeeper has confirmed a change to a ticket. */
typedef struct ZklClaim
{
	ZklOwner *owner;
	uint32_t round;
} ZklClaim;

typedef enum ZklTicketState
{
	ZKL_TICKET_NEW,		 /* has no node; any holders on it have lost their lock */
	ZKL_TICKET_CREATING, /* the create is under way */
	ZKL_TICKET_UNSURE,	 /* its reply was lost: a listing will tell */
	ZKL_TICKET_QUEUED
} ZklTicketState;

/* Another session's node that keeps a ticket waiting. */
typedef struct ZklBlocker
{
	char name[ZKL_NODE_NAME_SIZE]; /* empty if we cannot read it: the child watch stands in */
	ZklNode node;				   /* without its name */
	ZklOutcome verdict;			   /* what its being in use means for waiters that are no tries */
	bool exists;
	bool watched;
	bool reading;
	uint64_t read_as_of;   /* the last read showed it as it was after this call was sent */
	int64_t soft_since_us; /* 0 until it was read and found soft */
	uint64_t silence_call; /* still soft after a write from this number on, it counts as firm */
} ZklBlocker;

/* What is known of a ticket's node. It is all forgotten when the ticket starts over. */
typedef struct ZklPlace
{
	ZklTicketState state;
	int64_t sequence;
	int remote_ahead; /* once placed: conflicting nodes of other sessions, counted to 2 at least */
	bool placed;	  /* a listing, or making the directory, has shown what is ahead */
	bool unlisted;	  /* placed by making the directory, and not watched since */
	bool sealed;
	bool probed; /* a node that probes was seen behind it */
	bool firm;	 /* from the moment that the write is due */
	bool downgraded;
	bool passed_over; /* by an upgrade */
	bool abandoned;	  /* its number is past the limit: delete it and start over */
	bool guarded;	  /* watches for its own deletion */
	bool found;		  /* in the listing that is being applied */
	bool writing;
	bool deleting;
	int written_flags;
	int64_t first_grant_us; /* 0 until it has served a request */
	uint64_t listed_as_of;
	ZklBlocker blocker;

	/* A semaphore's try reads those ahead of it one by one, from the front. */
	int64_t firm_below;		 /* every node with a lower number is firm */
	uint64_t silent_session; /* as is every node of this session */
	int firm_ahead;
} ZklPlace;

/* One place in ZooKeeper's queue, for a run of local requests of one mode. */
struct ZklTicket
{
	ZklLink link; /* in its lock's tickets */
	ZklLock *lock;
	uint64_t serial; /* changes when it starts over, and is 0 once it is freed */
	ZklMode mode;
	int permits;
	bool probes;
	ZklRequest *upgrades; /* its one request's shared hold, till the grant */
	bool is_upgrade;
	int path_bytes;

	ZklLink holders;
	ZklLink waiters;
	int members;
	int tries;
	int exclusives;
	int tokens_wanted;
	uint64_t probe_call;   /* a witness against its newest member must be read after this call */
	int64_t busy_since_us; /* since when it has had a member that is no try */
	int64_t idle_since_us;
	int64_t linger_us; /* as the last to leave wished */
	bool overtakes;	   /* likewise */

	bool dead; /* serves nobody again, and goes */
	int64_t delete_by_us;
	ZklClaim awaits_downgrade;
	ZklClaim awaits_delete;

	ZklPlace place;
};

typedef enum ZklDirectoryState
{
	ZKL_DIRECTORY_ABSENT, /* or so we guess */
	ZKL_DIRECTORY_PRESENT,
	ZKL_DIRECTORY_PRIVATE, /* we made it for one ticket, and have seen nobody else in it */
	ZKL_DIRECTORY_INSPECTING,
	ZKL_DIRECTORY_REMOVABLE,
	ZKL_DIRECTORY_REMOVING
} ZklDirectoryState;

struct ZklLock
{
	ZklLink link;	 /* in the table's locks */
	ZklLink tickets; /* those with a node in queue order, then the rest in the order to create */
	ZklLink resting;
	ZklLink stalled;
	ZklLink riding;
	ZklLink planned; /* the worker's, within one step */
	ZklLock *bucket_next;
	int64_t due_us;
	int agenda_index; /* -1 when nothing is due */

	int tries;
	int ops;	  /* sent and unanswered: they keep this entry alive */
	int listings; /* likewise */
	bool needs_listing;
	bool must_list; /* right behind the batch that is being planned */
	bool watched;	/* a child watch is set, and the last listing still holds */
	int undone;		/* its batches that have failed in a row */
	bool renewing;	/* its directory must be made anew */
	int64_t paused_until_us;
	ZklDirectoryState directory;
	int64_t rest_until_us;
	ZklBlocker witness; /* what refused the last try, and may refuse the next without a ticket */

	int directory_len;
	ZklKey key;
};

/* Fixed-size items, touched only once they are first used. */
typedef struct ZklPool
{
	char *items;
	size_t item_size;
	int capacity;
	int touched;
	int used;
	void *free;
} ZklPool;

typedef struct ZklTable
{
	ZklLease lease;
	_Atomic bool connected; /* the session is in working order */
	uint64_t session;
	int chroot_len;

	ZklPool lock_pool;
	ZklPool ticket_pool;
	ZklPool request_pool;
	ZklLock **buckets;
	uint32_t bucket_mask;
	ZklLink locks;

	ZklLock **agenda; /* a heap by due_us */
	int agenda_count;
	int64_t worker_wakes_us; /* the worker needs waking only for what is due sooner */
	int expected_tickets;	 /* the next batch waits a moment for this many more */
	ZklLink stalled;		 /* locks that would grant but for the lease */
	ZklLink riding;			 /* locks with a delete that waits for a batch to join */
	ZklLink resting;		 /* locks with no ticket, oldest first */
	int resting_count;
	bool hurried; /* room is short, or the instance stops: remove what rests */

	int path_bytes;		 /* of all tickets */
	int busy_path_bytes; /* of those with members */
	uint64_t next_id;	 /* for serials and requests */
	uint64_t next_call;
} ZklTable;

/* One event's passage through the core: the time goes in, and whom to wake comes out. */
typedef struct ZklStep
{
	ZklTable *table;
	int64_t now_us;
	void (*wake)(struct ZklStep *step, ZklOwner *owner);
	bool wake_worker;
	bool wake_watchdog;
} ZklStep;

/* "spare" is how many locks and tickets may idle, die or rest beyond max_requests. */
extern size_t zkl_table_size(int max_requests, int spare);
extern ZklTable *zkl_table_init(void *memory, int max_requests, int spare);

extern void *zkl_pool_take(ZklPool *pool);
extern void zkl_pool_give(ZklPool *pool, void *item);

static inline bool
zkl_pool_is_full(const ZklPool *pool)
{
	return pool->used == pool->capacity;
}

extern ZklLock *zkl_table_find(const ZklTable *table, const ZklKey *key);
extern ZklLock *zkl_table_add(ZklTable *table, const ZklKey *key, int directory_len);
extern void zkl_table_remove(ZklTable *table, ZklLock *lock);

#endif

/*
 * place.h
 *	  What is known of a ticket's node in ZooKeeper, and of the node that it waits for.
 */
#ifndef ZKL_CORE_LOCK_PLACE_H
#define ZKL_CORE_LOCK_PLACE_H

#include "core/lock/request.h"

/* See watch_at_us. It is under a millisecond, since the worker's sleep is rounded up to one. */
#define ZKL_WATCH_AFTER_US 900

typedef enum ZklTicketState
{
	ZKL_TICKET_NEW,		 /* has no node; any holders on it have lost their lock */
	ZKL_TICKET_CREATING, /* the create is under way */
	ZKL_TICKET_UNSURE,	 /* the create's reply was lost: a listing will tell */
	ZKL_TICKET_QUEUED
} ZklTicketState;

/* Another session's node that keeps a ticket waiting. */
typedef struct ZklBlocker
{
	/* Empty if the node cannot be read. The directory's child watch then replaces a watch on it. */
	char name[ZKL_NODE_NAME_SIZE];

	ZklNode node; /* without its name */

	/*
	 * The outcome for waiters that are not tries, if the node is in use. ZKL_WAITING: they wait on.
	 */
	ZklOutcome verdict;

	bool exists;
	bool watched;
	bool reading;

	/* The last read showed the node as it was after the call with this number was sent. */
	uint64_t read_as_of;

	int64_t soft_since_us; /* 0 until it was read and found soft */

	/*
	 * If the node is still soft after a write with this call number or a later one, its instance is
	 * taken to be silent, and the node refuses tries as if it were firm.
	 */
	uint64_t silence_call;
} ZklBlocker;

/* What is known of a ticket's node. It is all forgotten when the ticket starts over. */
typedef struct ZklPlace
{
	ZklTicketState state;
	int64_t sequence;

	/*
	 * Once placed: how many conflicting nodes of other sessions are ahead. Counting may stop at 2.
	 */
	int remote_ahead;

	bool placed;		 /* a listing, or making the directory, has shown what is ahead */
	bool made_directory; /* created together with its directory */
	bool unlisted;		 /* and in no listing since */
	bool sealed; /* a conflicting node may be behind it, so only an overtaking request may join */
	bool has_rival_behind; /* another session's conflicting node was seen behind it */
	bool probed;		   /* a conflicting node made for a try or an upgrade was seen behind it */
	bool firm;			   /* set when the write of the flag is due, before it is sent */
	bool downgraded;
	bool passed_over;	 /* an upgrade of a hold on this ticket has queued behind it */
	bool abandoned;		 /* its number is past the limit: delete it and start over */
	bool watches_itself; /* has a self-watch, which reports the node's deletion */
	bool found;			 /* in the listing that is being applied */
	bool writing;
	bool deleting;
	int written_flags;
	int64_t placed_us;
	int64_t first_grant_us; /* 0 until it has served a request */
	uint64_t listed_as_of;

	/* See recent.h. A kept ticket idles for its whole linger, and turns firm only for a rival. */
	bool kept;
	bool may_be_kept;
	bool looks_at_rival; /* list the directory when a rival comes: it may be a foreign client */
	int reuses;

	/*
	 * A ticket may be last without having the child watch, which would cost a brief hold more than
	 * it is worth. If it is still in use at this time, it wants the watch, so as to notice a try.
	 */
	int64_t watch_at_us;
	bool wants_watch;

	/* Numbers below a write's zxid that later holds may have as tokens: see session/tokens.h. */
	int64_t next_token;
	int spare_tokens;
	int tokens_ordered; /* the spare tokens that the write under way will bring */

	/* A database that is known to have the commits of the holders before this ticket, or 0. */
	_Atomic uint32_t current_database;

	ZklBlocker blocker;

	/* A try for a semaphore's permit reads the nodes ahead of it one by one, from the front. */
	int64_t firm_below;		 /* every node with a lower number counts as firm */
	uint64_t silent_session; /* so does every node of this session, which was found silent */
	int firm_ahead;
} ZklPlace;

#endif

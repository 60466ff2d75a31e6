/*
 * place.h
 *	  What is known of a ticket's node in ZooKeeper, and of the node that it waits for.
 */
#ifndef ZKL_CORE_LOCK_PLACE_H
#define ZKL_CORE_LOCK_PLACE_H

#include "core/lock/request.h"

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
	bool passed_over;	 /* by an upgrade */
	bool abandoned;		 /* its number is past the limit: delete it and start over */
	bool watches_itself; /* watches for its own deletion */
	bool found;			 /* in the listing that is being applied */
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

#endif

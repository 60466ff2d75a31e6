/*
 * lock.h
 *	  One lock that this instance uses, or has just used, and the state of its directory.
 */
#ifndef ZKL_CORE_LOCK_LOCK_H
#define ZKL_CORE_LOCK_LOCK_H

#include "core/lock/ticket.h"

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
	int timer_index; /* -1 when nothing is due */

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

static inline ZklTicket *
zkl_ticket_before(const ZklTicket *ticket)
{
	return ticket->link.prev == &ticket->lock->tickets ? NULL : (ZklTicket *) ticket->link.prev;
}

#endif

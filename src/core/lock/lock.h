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
	ZKL_DIRECTORY_PRIVATE, /* we created it, and have seen no sign of another session in it */
	ZKL_DIRECTORY_INSPECTING,
	ZKL_DIRECTORY_REMOVABLE,
	ZKL_DIRECTORY_REMOVING
} ZklDirectoryState;

struct ZklLock
{
	ZklLink link; /* in the table's locks */

	/*
	 * Tickets with a node come first, in queue order. The rest follow in the order to create them.
	 */
	ZklLink tickets;

	ZklLink resting; /* this and the next two: in the table's lists of the same names */
	ZklLink stalled;
	ZklLink riding;
	ZklLink planned; /* in the planner's followers, within one step of the worker */
	ZklLock *bucket_next;
	int64_t due_us;
	int timer_index; /* -1 when nothing is due */

	int tries;
	int ops;	  /* ops that await a reply; they keep this entry from being freed */
	int listings; /* listings that await a reply */
	bool needs_listing;
	bool must_list;		/* a listing must directly follow the batch that is being planned */
	bool lists_first;	/* the next listing must go ahead of the batch */
	bool watched;		/* a child watch is set, and the last listing still holds */
	int failed_batches; /* consecutive failed batches that had an op of this lock */
	bool renewing;		/* its sequence numbers ran out, so the directory must be made anew */
	int64_t paused_until_us;
	ZklDirectoryState directory;
	bool directory_is_guess; /* no recent reply confirms that state */
	int64_t rest_until_us;

	/* The node that refused the last try. Reading it again may refuse the next without a create. */
	ZklBlocker witness;

	int directory_len;
	ZklKey key;
};

static inline ZklTicket *
zkl_ticket_before(const ZklTicket *ticket)
{
	return ticket->link.prev == &ticket->lock->tickets ? NULL : (ZklTicket *) ticket->link.prev;
}

#endif

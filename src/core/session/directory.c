/*
 * directory.c
 *	  Keeps track of a lock's directory, and removes it once its rest is over.
 *
 * The instance that had the last ticket in a directory removes it, whichever instance made it. A
 * directory without zklock's mark stays. A directory whose sequence counter has run out is removed
 * in the same way, although requests are waiting, and is then made anew.
 */
#include <string.h>

#include "core/check.h"
#include "core/lock/queue.h"
#include "core/session/directory.h"
#include "core/session/outbox.h"

#define RENEWAL_PAUSE_US (20 * ZKL_MS)
#define GUESSES_TILL_TRUSTED 16

static bool
should_go(const ZklStep *step, const ZklLock *lock)
{
	const ZklTicket *first = (const ZklTicket *) lock->tickets.next;

	if (zkl_list_is_empty(&lock->tickets))
		return lock->rest_until_us <= step->now_us;
	return lock->renewing && first->place.state == ZKL_TICKET_NEW;
}

static void
stage_removal(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	lock->directory = ZKL_DIRECTORY_REMOVING;
	zkl_outbox_stage(session, zkl_lock_op(step, ZKL_VERB_DELETE, lock, NULL));
}

void
zkl_directory_plan_write(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	if (!should_go(step, lock))
		return;
	if (lock->directory == ZKL_DIRECTORY_ABSENT)
		lock->renewing = false;
	else if (lock->directory == ZKL_DIRECTORY_PRIVATE || lock->directory == ZKL_DIRECTORY_REMOVABLE)
	{
		lock->directory_is_guess |= lock->directory == ZKL_DIRECTORY_PRIVATE;
		if (zkl_directory_needs_look(session, lock))
		{
			lock->directory = ZKL_DIRECTORY_PRESENT;
			return;
		}
		stage_removal(step, session, lock);
	}
}

void
zkl_directory_plan_early_removal(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	if (lock->directory == ZKL_DIRECTORY_PRIVATE && zkl_wandering_is_common(step) &&
		!zkl_directory_needs_look(session, lock))
		stage_removal(step, session, lock);
}

void
zkl_directory_plan_reads(ZklStep *step, ZklSession *session, ZklLock *lock)
{
	if (!should_go(step, lock))
		return;
	if (lock->watched && ZKL_OBEYS(ZKL_RULE_UNWATCH))
		zkl_outbox_send(step, session, zkl_lock_op(step, ZKL_VERB_UNWATCH_CHILDREN, lock, NULL));
	lock->watched = false;
	if (lock->directory == ZKL_DIRECTORY_PRESENT)
	{
		lock->directory = ZKL_DIRECTORY_INSPECTING;
		zkl_outbox_send(step, session, zkl_lock_op(step, ZKL_VERB_GET, lock, NULL));
	}
}

/*
 * The directory cannot be removed. If it was to be made anew, the waiters queue in it again, after
 * a pause that lets other instances' tickets drain.
 */
static void
leave_in_place(ZklStep *step, ZklLock *lock)
{
	if (lock->renewing)
		lock->paused_until_us =
			step->now_us + RENEWAL_PAUSE_US * (1 + (int64_t) (step->table->next_id % 5));
	lock->renewing = false;
	lock->directory =
		zkl_list_is_empty(&lock->tickets) ? ZKL_DIRECTORY_ABSENT : ZKL_DIRECTORY_PRESENT;
}

void
zkl_directory_inspected(ZklStep *step, ZklSession *session, ZklLock *lock, const ZklReply *reply)
{
	bool marked = reply->status == ZKL_OK && reply->data_len == sizeof(ZKL_DIRECTORY_MARK) - 1 &&
				  memcmp(reply->data, ZKL_DIRECTORY_MARK, reply->data_len) == 0;

	if (lock->directory != ZKL_DIRECTORY_INSPECTING)
		return;
	if (lock->directory_is_guess)
		zkl_directory_note_guess(session, marked && reply->child_count == 0);
	lock->directory_is_guess = false;
	if (reply->status == ZKL_NO_NODE)
		lock->directory = ZKL_DIRECTORY_ABSENT;
	else if (marked && reply->child_count == 0)
		lock->directory = ZKL_DIRECTORY_REMOVABLE;
	else
	{
		if (lock->renewing && !marked)
			zkl_queue_fail(step, lock, ZKL_COUNTER_EXHAUSTED);
		leave_in_place(step, lock);
	}
}

void
zkl_directory_removed(ZklStep *step, ZklLock *lock, ZklStatus status)
{
	if (status == ZKL_OK || status == ZKL_NO_NODE)
		lock->directory = ZKL_DIRECTORY_ABSENT;
	else
		leave_in_place(step, lock);
}

bool
zkl_directory_was_misjudged(const ZklLockOp *failed, ZklStatus status)
{
	if (zkl_lock_op_removes_directory(failed))
		return status == ZKL_NOT_EMPTY || status == ZKL_NO_NODE;
	return (failed->verb == ZKL_VERB_CREATE && status == ZKL_NODE_EXISTS) ||
		   (failed->verb == ZKL_VERB_CREATE_TICKET && status == ZKL_NO_NODE);
}

void
zkl_directory_note_guess(ZklSession *session, bool was_right)
{
	session->wariness =
		was_right ? session->wariness - (session->wariness > 0) : GUESSES_TILL_TRUSTED;
}

void
zkl_directory_listed(ZklSession *session, ZklLock *lock, bool exists, bool has_other_session)
{
	bool is_look = lock->directory_is_guess && !zkl_list_is_empty(&lock->tickets);

	if (is_look)
		zkl_directory_note_guess(session, exists == (lock->directory != ZKL_DIRECTORY_ABSENT));
	lock->directory_is_guess = false;
	if (lock->directory == ZKL_DIRECTORY_PRESENT ||
		(lock->directory == ZKL_DIRECTORY_ABSENT && is_look) ||
		(lock->directory == ZKL_DIRECTORY_PRIVATE && (!exists || has_other_session)))
		lock->directory = exists ? ZKL_DIRECTORY_PRESENT : ZKL_DIRECTORY_ABSENT;
}

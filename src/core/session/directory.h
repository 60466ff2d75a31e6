/*
 * directory.h
 *	  Follows a lock's directory, and removes it after its last ticket. Internal to the core.
 */
#ifndef ZKL_CORE_SESSION_DIRECTORY_H
#define ZKL_CORE_SESSION_DIRECTORY_H

#include "core/session/session.h"

extern void zkl_directory_plan_write(ZklStep *step, ZklSession *session, ZklLock *lock);

/* The delete of the lock's only ticket has just been staged, and the directory may follow it. */
extern void zkl_directory_plan_early_removal(ZklStep *step, ZklSession *session, ZklLock *lock);

extern void zkl_directory_plan_reads(ZklStep *step, ZklSession *session, ZklLock *lock);
extern void zkl_directory_inspected(ZklStep *step, ZklSession *session, ZklLock *lock,
									const ZklReply *reply);
extern void zkl_directory_removed(ZklStep *step, ZklLock *lock, ZklStatus status);

/*
 * One wrong guess at a directory fails a whole batch, and where there was one there are usually
 * more. So the session turns wary: it reads a directory before it writes, until enough guesses in a
 * row have been borne out.
 */
extern bool zkl_directory_was_misjudged(const ZklLockOp *failed, ZklStatus status);
extern void zkl_directory_note_guess(ZklSession *session, bool was_right);

static inline bool
zkl_directory_needs_look(const ZklSession *session, const ZklLock *lock)
{
	return session->wariness > 0 && lock->directory_is_guess;
}

/* Corrects the directory's state from a listing. */
extern void zkl_directory_listed(ZklSession *session, ZklLock *lock, bool exists,
								 bool has_other_session);

#endif

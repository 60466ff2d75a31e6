/*
 * split.h
 *	  Remembers which of the servers were found not to be one ensemble.
 */
#ifndef ZKL_WORKER_ENSEMBLE_SPLIT_H
#define ZKL_WORKER_ENSEMBLE_SPLIT_H

#include "shared/status.h"

/* The session has connected to the current server. */
extern void zkl_split_note_session(void);

/*
 * A comparison found this server in the same ensemble as the current server, or in a foreign one;
 * or grants go on although the server could not be compared.
 */
extern void zkl_split_note_same(const ZklServer *server);
extern void zkl_split_note_foreign(const ZklServer *server);
extern void zkl_split_note_passed_over(const ZklServer *server);

/* Sets is_split in the status, from all that is known of the servers in zklock.hosts. */
extern void zkl_split_review(void);

/*
 * Given that a listed server has served the session: is this server known to be of another
 * ensemble; or, for the second function, not known to be of the session's?
 */
extern bool zkl_split_is_foreign(const ZklServer *server);
extern bool zkl_split_may_be_foreign(const ZklServer *server);

#endif

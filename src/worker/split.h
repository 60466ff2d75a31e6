/*
 * split.h
 *	  Remembers which of the servers were found not to be one ensemble.
 */
#ifndef ZKL_SPLIT_H
#define ZKL_SPLIT_H

#include "shared/status.h"

/* The session has connected to the current server. */
extern void zkl_split_note_session(void);

/* A probe has compared this server with the current one. */
extern void zkl_split_note_probe(const ZklServer *server, bool is_same_ensemble);

/* Sets is_split in the status, from all that is known of the servers in zklock.hosts. */
extern void zkl_split_review(void);

/* Is the session on another of the servers, and known not to be on this one? */
extern bool zkl_split_is_foreign(const ZklServer *server);

#endif

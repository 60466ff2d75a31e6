/*
 * saved_session.h
 *	  The session's credentials, where they outlive the worker and a crash restart.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_SAVED_SESSION_H
#define ZKL_WORKER_ZOOKEEPER_SAVED_SESSION_H

#include "shared/status.h"

/* What split.c knows of a server. */
typedef struct ZklSavedServer
{
	ZklServer server;
	uint64 differs_from; /* a bit for each of these that was found in another ensemble */

	/* The last session of ours that it has served; that it was known to share; that has gone on
	 * without it. */
	uint64 served;
	uint64 shared;
	uint64 passed_over;
} ZklSavedServer;

/* Only the worker reads and writes it. */
typedef struct ZklSavedSession
{
	uint64 id; /* 0 for none */
	char password[16];
	int asked_timeout_ms;
	int timeout_ms; /* as granted */
	char chroot[ZKL_ROOT_MAX + 1];
	ZklHosts hosts; /* the last that were well-formed */

	/* zklock.auth as the server writes it in an ACL. It is learnt, since the hash is the server's
	 * choice. */
	char identity[1024];
	bool has_certificate;		   /* the server also knows us by that of a TLS tunnel */
	char nonce[ZKL_ROOT_MAX + 64]; /* the path of the last that nonce.c made */
	ZklSavedServer servers[ZKL_SERVERS_MAX];
	unsigned servers_added;
	uint64 compared_session; /* the last for which all of these hosts were asked */
} ZklSavedSession;

extern ZklSavedSession *zkl_saved;

extern void zkl_saved_session_map(void);

#endif

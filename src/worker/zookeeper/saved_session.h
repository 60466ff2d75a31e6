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
	uint64 differs_from; /* a bit for each saved server found to be in another ensemble */

	/*
	 * Session ids: our last session that this server has served; the last whose ensemble it was
	 * known to share; and the last that went on granting though this server could not be compared.
	 */
	uint64 served;
	uint64 shared;
	uint64 passed_over;
} ZklSavedServer;

typedef struct ZklCredentials
{
	uint64 id; /* 0 for none */
	char password[16];
} ZklCredentials;

/* Only the worker reads and writes it. */
typedef struct ZklSavedSession
{
	uint64 id; /* 0 for none */
	char password[16];
	bool has_replicas;	   /* somebody replicates from this instance, or has */
	ZklCredentials orphan; /* see orphan.h */
	int asked_timeout_ms;
	int timeout_ms; /* as granted */
	char chroot[ZKL_ROOT_MAX + 1];
	ZklHosts hosts; /* the last well-formed value of zklock.hosts */

	/*
	 * zklock.auth as the server writes it in an ACL. It is read back from a znode, since the server
	 * chooses the hash.
	 */
	char identity[1024];
	bool has_certificate;		   /* the server also sees a TLS tunnel's certificate */
	char nonce[ZKL_ROOT_MAX + 64]; /* the path of the latest nonce */
	ZklSavedServer servers[ZKL_SERVERS_MAX];
	unsigned servers_added;
	uint64 compared_session; /* the last session for which these hosts were all compared */
} ZklSavedSession;

extern ZklSavedSession *zkl_saved;

extern void zkl_saved_session_map(void);

#endif

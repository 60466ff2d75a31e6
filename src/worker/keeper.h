/*
 * keeper.h
 *	  The session's credentials, where they outlive the worker and a crash restart.
 */
#ifndef ZKL_KEEPER_H
#define ZKL_KEEPER_H

#include "core/hosts.h"

/* Only the worker reads and writes it. */
typedef struct ZklKeptSession
{
	uint64 id; /* 0 for none */
	char password[16];
	int asked_timeout_ms;
	int timeout_ms; /* as granted */
	char chroot[ZKL_ROOT_MAX + 1];
	ZklHosts hosts; /* the last that were well-formed */
} ZklKeptSession;

extern ZklKeptSession *zkl_kept;

extern void zkl_keeper_map(void);

#endif

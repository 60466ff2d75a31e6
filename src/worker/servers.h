/*
 * servers.h
 *	  The servers of zklock.hosts, and which to try next.
 */
#ifndef ZKL_SERVERS_H
#define ZKL_SERVERS_H

#include "core/hosts.h"
#include "shared/state.h"

typedef struct ZklServer
{
	char label[ZKL_SERVER_SIZE];   /* as configured */
	char address[ZKL_SERVER_SIZE]; /* numeric, as the client takes it */
	const char *problem;		   /* NULL, or why it has no address */
} ZklServer;

/* Returns whether the list differs from the last. */
extern bool zkl_servers_configure(const ZklHosts *hosts);
extern int zkl_servers_count(void);

/* Never waits. False while no server has either an address or a failed look-up to report. */
extern bool zkl_servers_next(ZklServer *server);

#endif

/*
 * servers.h
 *	  The servers of zklock.hosts, and which to try next.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_SERVERS_H
#define ZKL_WORKER_ZOOKEEPER_SERVERS_H

#include "core/format/hosts.h"
#include "shared/state.h"

static inline bool
zkl_server_equal(const ZklServer *a, const ZklServer *b)
{
	return strcmp(a->label, b->label) == 0 && strcmp(a->address, b->address) == 0;
}

/* Sets the hosts. Returns whether they differ from the previous ones. */
extern bool zkl_servers_configure(const ZklHosts *hosts);
extern int zkl_servers_count(void);

/*
 * Picks the next server to try, and never waits. Returns false while no host has either an address
 * or a failed look-up to report.
 */
extern bool zkl_servers_next(ZklServer *server);

/* Begins to look up every name again. */
extern void zkl_servers_refresh(void);

/*
 * Writes each address of each host, ZKL_SERVERS_MAX at most, and returns their number. A host
 * without an address gets one entry, with the reason. *is_final is false while any host's first
 * look-up is under way.
 */
extern int zkl_servers_list(ZklServer *servers, bool *is_final);

#endif

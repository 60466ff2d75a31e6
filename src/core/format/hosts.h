/*
 * hosts.h
 *	  A ZooKeeper connect string, taken apart.
 */
#ifndef ZKL_CORE_FORMAT_HOSTS_H
#define ZKL_CORE_FORMAT_HOSTS_H

#include "core/format/name.h"

#define ZKL_HOSTS_MAX 32
#define ZKL_HOST_NAME_SIZE 256

typedef struct ZklHost
{
	char name[ZKL_HOST_NAME_SIZE]; /* in lower case; an IPv6 address has no brackets */
	int port;
} ZklHost;

typedef struct ZklHosts
{
	int count; /* 0 for a blank string */
	ZklHost hosts[ZKL_HOSTS_MAX];
	char chroot[ZKL_ROOT_MAX + 1];
} ZklHosts;

/* Returns NULL, or a sentence on what is wrong. */
extern const char *zkl_hosts_parse(const char *typed, ZklHosts *hosts);

/* Do both list the same servers in the same order? The chroots are ignored. */
extern bool zkl_hosts_equal(const ZklHosts *a, const ZklHosts *b);

#endif

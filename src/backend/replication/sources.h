/*
 * sources.h
 *	  Where this database's data comes from: the primary, or its subscriptions.
 */
#ifndef ZKL_BACKEND_REPLICATION_SOURCES_H
#define ZKL_BACKEND_REPLICATION_SOURCES_H

#include "nodes/pg_list.h"

#include "core/replication/catch_up.h"

typedef enum ZklSourceKind
{
	ZKL_SOURCE_PRIMARY,
	ZKL_SOURCE_SUBSCRIPTION,
	ZKL_SOURCE_PGLOGICAL
} ZklSourceKind;

typedef struct ZklSource
{
	ZklSourceKind kind;
	Oid id;
	NameData name;
	NameData slot;
	uint64 flushed; /* the origin's position that was last flushed on its behalf */
	int applier;	/* the pid of its apply worker when it was last sampled, or 0 */
} ZklSource;

/* Quick, and true only if zkl_sources_list may find any. */
extern bool zkl_sources_may_exist(void);

/* Returns a list of ZklSource, in the current memory context. */
extern List *zkl_sources_list(void);

/* As in: subscription "orders". */
extern char *zkl_source_describe(const ZklSource *source);

#endif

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

/* The core sees a source only as a ZklFeed, which is one sample of its progress. */
typedef struct ZklSource
{
	ZklSourceKind kind;
	Oid id;
	NameData name;
	NameData slot;
	uint64 flushed; /* the origin's position that was last flushed on its behalf */
	int applier;	/* the pid of its apply worker when it was last sampled, or 0 */
} ZklSource;

/* A quick test: if it is false, zkl_sources_list would find none. */
extern bool zkl_sources_may_exist(void);

/* Returns a list of ZklSource, in the current memory context. */
extern List *zkl_sources_list(void);

/* As in: subscription "orders". */
extern char *zkl_source_describe(const ZklSource *source);

#endif

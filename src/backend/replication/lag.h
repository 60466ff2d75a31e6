/*
 * lag.h
 *	  Finds out whether this database still lacks commits that were made under locks elsewhere.
 */
#ifndef ZKL_BACKEND_REPLICATION_LAG_H
#define ZKL_BACKEND_REPLICATION_LAG_H

#include "backend/replication/progress.h"

/* Its targets are what the upstreams had published at the first look. */
typedef struct ZklLagProbe
{
	ZklCatchUp catch_up;
	ZklDrain drain;
	uint64 membership; /* of the upstreams, when the drain began */
	List *sources;
} ZklLagProbe;

extern void zkl_lag_begin(ZklLagProbe *probe, List *sources);

/* Never waits. The lag's feed is an index into the sources. */
extern ZklLag zkl_lag_look(ZklLagProbe *probe);

/* The names of the instances that the source may come from, joined by commas; or "". */
extern char *zkl_lag_name_upstreams(ZklSource *source);

#endif

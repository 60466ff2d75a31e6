/*
 * report.h
 *	  Says, for zk_check, whether a source would keep a lock waiting.
 */
#ifndef ZKL_BACKEND_REPLICATION_REPORT_H
#define ZKL_BACKEND_REPLICATION_REPORT_H

#include "backend/replication/sources.h"

/*
 * Returns a description, or raises the error that describes the fault. That no instance publishes a
 * position for the source is a fault only if peer_of_1_0 names a peer of release 1.0, which may be
 * the cause.
 */
extern const char *zkl_report_on_source(ZklSource *source, const char *peer_of_1_0);

/* Raises an error if this instance cannot publish its own position. */
extern void zkl_report_require_published(void);

#endif

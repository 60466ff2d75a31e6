/*
 * markers.h
 *	  The rows by which a database knows whether a run committed in it.
 */
#ifndef ZKL_BACKEND_JOBS_MARKERS_H
#define ZKL_BACKEND_JOBS_MARKERS_H

#include "nodes/pg_list.h"

#include "backend/jobs/store.h"

/* Finds the marker table of the extension to which the given SQL function belongs. */
extern Oid zkl_markers_table(Oid function);

/* Identifies this table on this server, as a run's home. */
extern uint64 zkl_markers_home(Oid table);

/*
 * Adds the marker of the record's latest run, and prunes some that are no longer needed. The
 * ordinal counts the transaction's runs from 1.
 */
extern void zkl_markers_add(Oid table, ZklRecord *record, int ordinal);

/* Records the end of each committing run whose fate this database knows. */
extern void zkl_markers_settle(Oid table, ZklRecord *record);

/* The roots that the markers name, each once, as string nodes. */
extern List *zkl_markers_roots(Oid table);

#endif

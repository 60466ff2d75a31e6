/*
 * foreign_tables.h
 *	  Tells whether a statement or a transaction reaches another database through a foreign table.
 */
#ifndef ZKL_BACKEND_LOCK_FOREIGN_TABLES_H
#define ZKL_BACKEND_LOCK_FOREIGN_TABLES_H

#include "nodes/plannodes.h"

/* True at least for every statement that writes to a foreign table, or runs a query on one. */
extern bool zkl_foreign_tables_may_be_used(const PlannedStmt *statement);

/* Has this transaction opened a foreign table for writing, outside rolled-back savepoints? */
extern bool zkl_foreign_tables_are_written(void);

#endif

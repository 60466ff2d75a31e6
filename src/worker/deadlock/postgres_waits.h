/*
 * postgres_waits.h
 *	  The waits for PostgreSQL's own locks: on rows, tables, advisory keys and the rest.
 */
#ifndef ZKL_WORKER_DEADLOCK_POSTGRES_WAITS_H
#define ZKL_WORKER_DEADLOCK_POSTGRES_WAITS_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

/* The earliest start of a wait that began after this time, or DT_NOEND. Takes no lock. */
extern TimestampTz zkl_postgres_waits_first_after(TimestampTz after);

extern void zkl_postgres_waits_append(StringInfo out);

/* Does a chain of these waits lead from one of zklock's holders to one of its waiters? */
extern bool zkl_postgres_waits_lead_to_zklock(void);

#endif

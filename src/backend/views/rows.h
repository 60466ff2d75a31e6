/*
 * rows.h
 *	  Builds the rows that a set-returning function gives, column by column.
 */
#ifndef ZKL_BACKEND_VIEWS_ROWS_H
#define ZKL_BACKEND_VIEWS_ROWS_H

#include "fmgr.h"
#include "nodes/execnodes.h"

#include "core/format/frame.h"

#define ZKL_MAX_COLUMNS 32

typedef struct ZklRows
{
	ReturnSetInfo *result;
	MemoryContext caller;
	MemoryContext scratch; /* current from zkl_rows_begin to zkl_rows_end, and reset by each row */
	int column;
	Datum values[ZKL_MAX_COLUMNS];
	bool nulls[ZKL_MAX_COLUMNS];
} ZklRows;

extern void zkl_rows_begin(ZklRows *rows, FunctionCallInfo fcinfo);
extern void zkl_rows_put(ZklRows *rows, bool is_known, Datum value);

/* An empty text is NULL. */
extern void zkl_rows_put_text(ZklRows *rows, bool is_known, ZklText utf8);
extern void zkl_rows_next(ZklRows *rows);
extern void zkl_rows_end(ZklRows *rows);

#endif

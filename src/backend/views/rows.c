/*
 * rows.c
 *	  Fills a tuple store, and converts text that came from anywhere.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "backend/lock/arguments.h"
#include "backend/views/rows.h"

void
zkl_rows_begin(ZklRows *rows, FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result == NULL || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"),
				errhint("Select from the view of the same name."));
	*rows = (ZklRows){.result = result};
	rows->caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	get_call_result_type(fcinfo, NULL, &result->setDesc);
	result->returnMode = SFRM_Materialize;
	result->setResult =
		tuplestore_begin_heap(result->allowedModes & SFRM_Materialize_Random, false, work_mem);
	rows->scratch = AllocSetContextCreate(rows->caller, "zklock row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(rows->scratch);
}

void
zkl_rows_put(ZklRows *rows, bool is_known, Datum value)
{
	rows->values[rows->column] = value;
	rows->nulls[rows->column++] = !is_known;
}

/* Valid in this database's encoding, whatever the bytes: if need be, escaped as in messages. */
static Datum
to_text(ZklText utf8)
{
	int encoding = GetDatabaseEncoding();
	int size = utf8.len * MAX_CONVERSION_GROWTH + 1;
	Oid conversion;

	if (pg_encoding_verifymbstr(PG_UTF8, utf8.bytes, utf8.len) != utf8.len)
		return CStringGetTextDatum(zkl_text_for_message(utf8.bytes, utf8.len));
	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return PointerGetDatum(cstring_to_text_with_len(utf8.bytes, utf8.len));
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	if (OidIsValid(conversion))
	{
		unsigned char *converted = palloc(size);

		if (pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
										  (unsigned char *) unconstify(char *, utf8.bytes),
										  utf8.len, converted, size, true) == utf8.len)
			return CStringGetTextDatum((char *) converted);
	}
	return CStringGetTextDatum(zkl_text_for_message(utf8.bytes, utf8.len));
}

void
zkl_rows_put_text(ZklRows *rows, bool is_known, ZklText utf8)
{
	is_known &= utf8.len > 0;
	zkl_rows_put(rows, is_known, is_known ? to_text(utf8) : 0);
}

void
zkl_rows_next(ZklRows *rows)
{
	/* Columns are only ever added at the end, so older SQL objects get those that they know. */
	if (rows->result->setDesc == NULL || rows->result->setDesc->natts > rows->column)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("zklock's SQL objects are newer than its library"),
				errhint("Install the newer release, and restart the server."));
	tuplestore_putvalues(rows->result->setResult, rows->result->setDesc, rows->values, rows->nulls);
	rows->column = 0;
	MemoryContextReset(rows->scratch);
	CHECK_FOR_INTERRUPTS();
}

void
zkl_rows_end(ZklRows *rows)
{
	MemoryContextSwitchTo(rows->caller);
	MemoryContextDelete(rows->scratch);
}

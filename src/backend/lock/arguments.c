/*
 * arguments.c
 *	  Checks and converts the arguments that the SQL functions share.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/lock/arguments.h"
#include "backend/lock/keys.h"
#include "shared/compat.h"
#include "shared/settings.h"

/* For ever in practice, and far from overflow. */
#define LONGEST_TIMEOUT_US (100.0 * 365 * USECS_PER_DAY)

static void
require_length(Size len)
{
	if (len == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("zklock name is empty"),
				errhint("Give a name of 1 to %d bytes.", ZKL_NAME_MAX));
	if (len > ZKL_NAME_MAX)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("zklock name is too long"),
				errdetail("A name may have %d bytes in UTF-8.", ZKL_NAME_MAX),
				errhint("Use a hash of it, such as md5(name)."));
}

void
zkl_key_from_text(ZklKey *key, const text *name)
{
	const char *bytes = VARDATA_ANY(name);
	Size len = VARSIZE_ANY_EXHDR(name);
	const char *utf8;

	if (len > MAX_CONVERSION_GROWTH * ZKL_NAME_MAX)
		require_length(len);
	utf8 = pg_server_to_any(bytes, (int) len, PG_UTF8);
	if (utf8 != bytes)
		len = strlen(utf8);
	require_length(len);
	zkl_key_init(key, zkl_settings.root, zkl_settings.root_len, utf8, (int) len);
}

static int
compare_names(const void *left, const void *right)
{
	const ZklKey *a = *(ZklKey *const *) left;
	const ZklKey *b = *(ZklKey *const *) right;
	int order = memcmp(zkl_key_name(a), zkl_key_name(b), Min(a->name_len, b->name_len));

	return order != 0 ? order : a->name_len - b->name_len;
}

ZklKey **
zkl_keys_from_array(ArrayType *names, int *count)
{
	Datum *elements;
	ZklKey **keys;

	if (array_contains_nulls(names))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("zklock name is null"),
				errhint("Leave it out, as with array_remove(names, NULL)."));
	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, count);
	keys = palloc(*count * sizeof(ZklKey *));
	for (int i = 0; i < *count; i++)
	{
		ZklKey key;

		CHECK_FOR_INTERRUPTS();
		zkl_key_from_text(&key, DatumGetTextPP(elements[i]));
		keys[i] = zkl_keys_duplicate(CurrentMemoryContext, &key);
	}
	qsort(keys, *count, sizeof(ZklKey *), compare_names);
	*count = (int) qunique(keys, *count, sizeof(ZklKey *), compare_names);
	return keys;
}

static int64
checked_timeout(double us)
{
	if (us < 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("zklock timeout is negative"),
			errhint("Give 0 not to wait, or call the function without \"try\" to wait for ever."));
	return (int64) Min(us, LONGEST_TIMEOUT_US);
}

int64
zkl_timeout_from_ms(int64 ms)
{
	return checked_timeout((double) ms * 1000);
}

int64
zkl_timeout_from_interval(const Interval *interval)
{
	return checked_timeout(((double) interval->month * DAYS_PER_MONTH + interval->day) *
							   USECS_PER_DAY +
						   (double) interval->time);
}

int64
zkl_timeout_from_text(const text *typed)
{
	MemoryContext caller = CurrentMemoryContext;
	char *string = text_to_cstring(typed);
	volatile Datum interval = 0;
	double ms;

	/* As an interval, a bare number would mean seconds. */
	if (parse_real(string, &ms, 0, NULL))
		return checked_timeout(ms * 1000);
	PG_TRY();
	{
		interval = DirectFunctionCall3(interval_in, CStringGetDatum(string),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("zklock timeout \"%s\" is unreadable",
					   zkl_text_for_message(string, Min((int) strlen(string), 64))),
				errhint("Write it as '5s', '500 ms' or '1 min', or as a number of milliseconds."));
	}
	PG_END_TRY();
	return zkl_timeout_from_interval(DatumGetIntervalP(interval));
}

void
zkl_text_escape(const char *bytes, int len, bool keeps_unicode, char *shown)
{
	for (int i = 0; i < len; i++)
	{
		unsigned char byte = (unsigned char) bytes[i];

		if (byte < ' ' || byte == 0x7F || (byte > 0x7F && !keeps_unicode))
			shown += snprintf(shown, ZKL_ESCAPED_SIZE(1), "\\x%02x", byte);
		else
			*shown++ = (char) byte;
	}
	*shown = '\0';
}

bool
zkl_client_needs_conversion(void)
{
	int encoding = pg_get_client_encoding();

	return encoding != GetDatabaseEncoding() && encoding != PG_SQL_ASCII;
}

/*
 * Escapes rather than converts: an encoding conversion could fail, or need the catalog, in the
 * middle of reporting an error.
 */
char *
zkl_text_for_message(const char *utf8, int len)
{
	bool keeps_unicode = GetDatabaseEncoding() == PG_UTF8 && !zkl_client_needs_conversion() &&
						 pg_verify_mbstr(PG_UTF8, utf8, len, true);
	char *shown = palloc(ZKL_ESCAPED_SIZE((Size) len));

	zkl_text_escape(utf8, len, keeps_unicode, shown);
	return shown;
}

char *
zkl_string_for_message(const char *utf8)
{
	return zkl_text_for_message(utf8, (int) strlen(utf8));
}

char *
zkl_name_for_message(const ZklKey *key)
{
	return zkl_text_for_message(zkl_key_name(key), key->name_len);
}

const char *
zkl_mode_name(ZklMode mode)
{
	static const char *const names[] = {"exclusive", "shared", "permit"};

	return names[mode];
}

bool
zkl_is_word(const char *typed, const char *word)
{
	ZklText text = zkl_text_trimmed(typed);

	return text.len == (int) strlen(word) && pg_strncasecmp(text.bytes, word, text.len) == 0;
}

/*
 * arguments.h
 *	  Converts SQL values to keys and timeouts, and names to text for error messages.
 */
#ifndef ZKL_BACKEND_LOCK_ARGUMENTS_H
#define ZKL_BACKEND_LOCK_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "utils/array.h"

#include "core/format/name.h"
#include "core/format/node.h"
#include "core/format/text.h"

/* Makes the name's key under the current root. */
extern void zkl_key_from_text(ZklKey *key, const text *name);

/* Returns the keys of the distinct names, sorted so that all callers lock them in one order. */
extern ZklKey **zkl_keys_from_array(ArrayType *names, int *count);

extern int64 zkl_timeout_from_ms(int64 ms);
extern int64 zkl_timeout_from_interval(const Interval *interval);
extern int64 zkl_timeout_from_text(const text *typed);

#define ZKL_ESCAPED_SIZE(len) (4 * (len) + 1)

/* Escapes the bytes so that they fit on one line. The result needs ZKL_ESCAPED_SIZE(len) bytes. */
extern void zkl_text_escape(const char *bytes, int len, bool keeps_unicode, char *shown);
extern bool zkl_client_needs_conversion(void);

/*
 * Returns the text on one line, and valid in the encodings of this database and its client,
 * whatever the bytes. Needs no catalog.
 */
extern char *zkl_text_for_message(const char *utf8, int len);
extern char *zkl_string_for_message(const char *utf8);
extern char *zkl_name_for_message(const ZklKey *key);
extern const char *zkl_mode_name(ZklMode mode);

/* Whether a user typed this word, in any case and with any spaces around it. */
extern bool zkl_is_word(const char *typed, const char *word);

#endif

/*
 * arguments.h
 *	  Names and timeouts, from SQL values and back into messages.
 */
#ifndef ZKL_BACKEND_LOCK_ARGUMENTS_H
#define ZKL_BACKEND_LOCK_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "utils/array.h"

#include "core/format/name.h"
#include "core/format/node.h"

/* Under the current root. */
extern void zkl_key_from_text(ZklKey *key, const text *name);

/* The distinct names, in the one order in which several are ever taken. */
extern ZklKey **zkl_keys_from_array(ArrayType *names, int *count);

extern int64 zkl_timeout_from_ms(int64 ms);
extern int64 zkl_timeout_from_interval(const Interval *interval);
extern int64 zkl_timeout_from_text(const text *typed);

#define ZKL_ESCAPED_SIZE(len) (4 * (len) + 1)

/* Writes one line into ZKL_ESCAPED_SIZE(len) bytes. */
extern void zkl_text_escape(const char *bytes, int len, bool keeps_unicode, char *shown);
extern bool zkl_client_needs_conversion(void);

/* On one line, and valid for this database and its client, whatever the bytes. Needs no catalog. */
extern char *zkl_text_for_message(const char *utf8, int len);
extern char *zkl_name_for_message(const ZklKey *key);
extern const char *zkl_mode_name(ZklMode mode);

#endif

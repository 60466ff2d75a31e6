/*
 * text.h
 *	  Bytes with a length, as anybody may have written them.
 */
#ifndef ZKL_CORE_FORMAT_TEXT_H
#define ZKL_CORE_FORMAT_TEXT_H

#include <string.h>

/* Any bytes, not terminated. */
typedef struct ZklText
{
	const char *bytes;
	int len;
} ZklText;

static inline ZklText
zkl_text(const char *string)
{
	return (ZklText){string, (int) strlen(string)};
}

/* The string without the white space around it. */
extern ZklText zkl_text_trimmed(const char *string);

extern int zkl_text_compare(ZklText a, ZklText b);

/* Writes printable ASCII, terminated, into size bytes. */
extern void zkl_text_to_ascii(ZklText text, char *ascii, int size);

#endif

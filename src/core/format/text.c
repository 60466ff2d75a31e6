/*
 * text.c
 *	  Trims and compares texts, and makes them safe to show in any encoding.
 */
#include "core/format/text.h"

/* Not isspace: instances with different locales must read a setting alike. */
#define SPACES " \t\n\v\f\r"

ZklText
zkl_text_trimmed(const char *string)
{
	ZklText text = zkl_text(string + strspn(string, SPACES));

	while (text.len > 0 && strchr(SPACES, text.bytes[text.len - 1]) != NULL)
		text.len--;
	return text;
}

int
zkl_text_compare(ZklText a, ZklText b)
{
	int common = a.len < b.len ? a.len : b.len;
	int order = common > 0 && a.bytes != b.bytes ? memcmp(a.bytes, b.bytes, common) : 0;

	return order != 0 ? order : a.len - b.len;
}

void
zkl_text_to_ascii(ZklText text, char *ascii, int size)
{
	int len = text.len < size ? text.len : size - 1;

	for (int i = 0; i < len; i++)
		ascii[i] = (char) (text.bytes[i] >= ' ' && text.bytes[i] <= '~' ? text.bytes[i] : '?');
	ascii[len] = '\0';
}

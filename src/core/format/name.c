/*
 * name.c
 *	  Turns lock names into path elements and back.
 *
 * The encoding is a stored format: instances of every release must agree on it.
 */
#include <stddef.h>
#include <string.h>

#include "core/check.h"
#include "core/format/name.h"
#include "core/format/text.h"

static const char hex_digits[] = "0123456789ABCDEF";

void
zkl_key_init(ZklKey *key, const char *root, int root_len, const char *name, int name_len)
{
	uint32_t hash = 2166136261U; /* FNV-1a */

	ZKL_CHECK(root_len <= ZKL_ROOT_MAX && name_len <= ZKL_NAME_MAX);
	key->root_len = (uint16_t) root_len;
	key->name_len = (uint16_t) name_len;
	memcpy(key->bytes, root, root_len);
	memcpy(key->bytes + root_len, name, name_len);
	for (int i = 0; i < root_len + name_len; i++)
		hash = (hash ^ (unsigned char) key->bytes[i]) * 16777619U;
	key->hash = hash ^ (hash >> 16);
}

int
zkl_key_size(const ZklKey *key)
{
	return (int) offsetof(ZklKey, bytes) + key->root_len + key->name_len;
}

void
zkl_key_copy(ZklKey *to, const ZklKey *from)
{
	memcpy(to, from, zkl_key_size(from));
}

bool
zkl_key_equal(const ZklKey *a, const ZklKey *b)
{
	return a->hash == b->hash && a->root_len == b->root_len && a->name_len == b->name_len &&
		   memcmp(a->bytes, b->bytes, a->root_len + a->name_len) == 0;
}

static bool
is_continuation(char byte)
{
	return (byte & 0xC0) == 0x80;
}

/* The length of the UTF-8 character at text if ZooKeeper takes it in a path element, else 0. */
static int
legal_length(const char *text, int len)
{
	unsigned lead = (unsigned char) text[0];
	unsigned code;

	if (lead < 0x80)
		return lead >= 0x20 && lead != 0x7F && lead != '/';
	if (lead < 0xC2 || lead >= 0xF0 || len < 2 || !is_continuation(text[1]))
		return 0;
	if (lead < 0xE0)
		return ((lead & 0x1F) << 6 | (text[1] & 0x3F)) > 0x9F ? 2 : 0;
	if (len < 3 || !is_continuation(text[2]))
		return 0;
	code = (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F);
	return (code >= 0x800 && code < 0xD800) || (code > 0xF8FF && code < 0xFFF0) ? 3 : 0;
}

static bool
is_dots(const char *text, int len)
{
	return (len == 1 || len == 2) && text[0] == '.' && text[len - 1] == '.';
}

int
zkl_name_encode(const char *name, int len, char *element)
{
	bool dots = is_dots(name, len);
	char *out = element;

	for (int i = 0; i < len;)
	{
		int plain = dots || name[i] == '%' ? 0 : legal_length(name + i, len - i);

		if (plain == 0)
		{
			unsigned char byte = (unsigned char) name[i++];

			*out++ = '%';
			*out++ = hex_digits[byte >> 4];
			*out++ = hex_digits[byte & 0x0F];
		}
		while (plain-- > 0)
			*out++ = name[i++];
	}
	*out = '\0';
	return (int) (out - element);
}

int
zkl_key_to_directory(const ZklKey *key, char *path)
{
	memcpy(path, key->bytes, key->root_len);
	path[key->root_len] = '/';
	return key->root_len + 1 +
		   zkl_name_encode(zkl_key_name(key), key->name_len, path + key->root_len + 1);
}

static int
hex_value(char digit)
{
	const char *found = digit != '\0' ? strchr(hex_digits, digit) : NULL;

	return found ? (int) (found - hex_digits) : 0;
}

bool
zkl_key_from_directory(ZklKey *key, const char *path, int len)
{
	char name[ZKL_NAME_MAX];
	char again[ZKL_DIRECTORY_SIZE];
	int name_len = 0;
	int root_len = len - 1;

	while (root_len >= 0 && path[root_len] != '/')
		root_len--;
	if (root_len < 0 || root_len > ZKL_ROOT_MAX)
		return false;
	for (int i = root_len + 1; i < len && name_len < ZKL_NAME_MAX; i++)
	{
		char byte = path[i];

		if (byte == '%' && i + 2 < len)
		{
			byte = (char) (hex_value(path[i + 1]) << 4 | hex_value(path[i + 2]));
			i += 2;
		}
		name[name_len++] = byte;
	}
	if (name_len == 0)
		return false;
	zkl_key_init(key, path, root_len, name, name_len);

	/* Encoding again rejects bad escapes, needless ones and over-long names alike. */
	return zkl_key_to_directory(key, again) == len && memcmp(again, path, len) == 0;
}

static const char *
element_problem(const char *element, int len)
{
	if (is_dots(element, len))
		return "A ZooKeeper path cannot contain \".\" or \"..\".";
	if (element[0] == '%')
		return "Path elements that begin with \"%\" are reserved.";
	for (int i = 0, step; i < len; i += step)
	{
		step = legal_length(element + i, len - i);
		if (step == 0)
			return "The path contains a character that ZooKeeper does not allow.";
	}
	return NULL;
}

const char *
zkl_root_clean(const char *typed, char *root)
{
	ZklText trimmed = zkl_text_trimmed(typed);
	const char *end = trimmed.bytes + trimmed.len;
	int root_len = 0;

	root[0] = '\0';
	typed = trimmed.bytes;
	if (typed == end)
		return "The path is empty.";
	while (typed < end)
	{
		const char *slash = memchr(typed, '/', end - typed);
		int len = (int) ((slash ? slash : end) - typed);

		if (len > 0)
		{
			const char *problem = element_problem(typed, len);

			if (problem)
				return problem;
			if (root_len + 1 + len > ZKL_ROOT_MAX)
				return "The path is longer than 200 bytes.";
			root[root_len++] = '/';
			memcpy(root + root_len, typed, len);
			root_len += len;
			root[root_len] = '\0';
		}
		typed += len + (slash != NULL);
	}
	return NULL;
}

static bool
is_inside(const char *inner, const char *outer)
{
	size_t len = strlen(outer);

	return strncmp(inner, outer, len) == 0 && inner[len] == '/';
}

bool
zkl_roots_nest(const char *a, const char *b)
{
	return is_inside(a, b) || is_inside(b, a);
}

/*
 * fuzz_name.c
 *	  Reads the input as a lock name, and then as a path that ZooKeeper might report.
 */
#include "core/format/name.h"
#include "fuzz.h"

const char *const fuzz_seeds[] = {
	"order",
	"..",
	"a/b%c\x7F",
	ZKL_RECORDS,
	"/zklock/a%2Fb",
	"/zklock/%2E",
	"\xC2\x9F\xC2\xA0\xE0\x9F\xBF\xED\x9F\xBF\xED\xA0\x80",
	"\xEF\xA3\xBF\xEF\xA4\x80\xEF\xBF\xAF\xEF\xBF\xB0\xF0\x9F\x94\x92",
	TEN(TEN(TEN("%"))),
	TEN(TEN("/r")) "/" TEN(TEN(TEN("%25"))),
	NULL};

/* The length of the legal character at text, or 0. A dot is legal unless dots are all there is. */
static int
legal_prefix(const char *text, int len)
{
	for (int size = 1; size <= len && size <= 4; size++)
	{
		if (text[0] == '.' || fuzz_is_legal_element(text, size))
			return size;
	}
	return 0;
}

/* That a decoder gets the name back is what proves that no two names share an element. */
static void
check_decodes(const char *element, const char *name, int len)
{
	bool dots = len <= 2 && memcmp(name, "..", len) == 0;

	for (int i = 0; i < len; i++)
	{
		if (*element != '%')
		{
			ZKL_CHECK(*element++ == name[i]);
			continue;
		}
		ZKL_CHECK(strspn(element + 1, "0123456789ABCDEF") >= 2);
		ZKL_CHECK((char) strtol((char[]){element[1], element[2], '\0'}, NULL, 16) == name[i]);

		/* A needless escape would make it another lock than Curator's. */
		ZKL_CHECK(dots || name[i] == '%' || legal_prefix(name + i, len - i) == 0);
		element += 3;
	}
	ZKL_CHECK(*element == '\0');
}

static void
check_name(const char *name, int len)
{
	static const char root[] = TEN(TEN("/r"));
	char *element = fuzz_alloc(3 * len + 1);
	char *path = fuzz_alloc(ZKL_DIRECTORY_SIZE);
	int element_len = zkl_name_encode(name, len, element);
	int root_len = len % 2 ? 0 : ZKL_ROOT_MAX;
	ZklKey key;
	ZklKey back;

	ZKL_CHECK(element_len == (int) strlen(element));
	ZKL_CHECK(fuzz_is_legal_element(element, element_len));
	ZKL_CHECK(strcmp(element, ZKL_RECORDS) != 0);
	check_decodes(element, name, len);

	zkl_key_init(&key, root, root_len, name, len);
	ZKL_CHECK(zkl_key_to_directory(&key, path) == root_len + 1 + element_len);
	ZKL_CHECK(zkl_key_from_directory(&back, path, root_len + 1 + element_len));
	ZKL_CHECK(zkl_key_equal(&key, &back));
	ZKL_CHECK(back.name_len == len && memcmp(zkl_key_name(&back), name, len) == 0);
}

/* Only the one spelling of a key is taken for it. */
static void
check_path(const char *path, int len)
{
	char *again = fuzz_alloc(ZKL_DIRECTORY_SIZE);
	ZklKey key;

	if (!zkl_key_from_directory(&key, path, len))
		return;
	ZKL_CHECK(key.name_len >= 1 && path[key.root_len] == '/');
	check_decodes(fuzz_string(path + key.root_len + 1, len - key.root_len - 1), zkl_key_name(&key),
				  key.name_len);
	ZKL_CHECK(zkl_key_to_directory(&key, again) == len && memcmp(again, path, len) == 0);
}

void
fuzz_one(const char *data, int len)
{
	if (len >= 1 && len <= ZKL_NAME_MAX)
		check_name(data, len);
	check_path(data, len);
}

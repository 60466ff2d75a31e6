/*
 * fuzz_root.c
 *	  Reads the input as two roots as typed, with a "|" between them.
 */
#include "core/format/name.h"
#include "fuzz.h"

#define SPACES " \t\n\v\f\r"

const char *const fuzz_seeds[] = {"/zklock|/zklock/a", " a//b/ |/a/bc",		 "/|/a/../%b",
								  "/a /|/\xC3\xA9",	   TEN(TEN("/r")) "|/r", NULL};

/* What was meant, legal or not: no space around it, and one slash before each element. */
static char *
normalize(const char *typed)
{
	char *text = fuzz_string(typed, (int) strlen(typed));
	char *root = fuzz_alloc(strlen(typed) + 2);
	char *out = root;

	text += strspn(text, SPACES);
	for (char *end = text + strlen(text); end > text && strchr(SPACES, end[-1]); end--)
		end[-1] = '\0';
	if (*text == '\0')
		return NULL;
	*out = '\0';
	for (char *element = strtok(text, "/"); element != NULL; element = strtok(NULL, "/"))
	{
		*out++ = '/';
		out = stpcpy(out, element);
	}
	return root;
}

static char *
clean(const char *typed)
{
	char *root = fuzz_alloc(ZKL_ROOT_MAX + 1);
	const char *meant = normalize(typed);
	bool accepted = zkl_root_clean(typed, root) == NULL;

	ZKL_CHECK(accepted == (meant != NULL && fuzz_is_clean_root(meant)));
	if (!accepted)
		return NULL;
	ZKL_CHECK(strcmp(root, meant) == 0);
	return root;
}

static bool
has_ancestor(const char *root, const char *ancestor)
{
	char *path = fuzz_string(root, (int) strlen(root));

	for (char *slash; (slash = strrchr(path, '/')) != NULL;)
	{
		*slash = '\0';
		if (strcmp(path, ancestor) == 0)
			return true;
	}
	return false;
}

void
fuzz_one(const char *data, int len)
{
	const char *a = clean(fuzz_take(&data, &len, '|'));
	const char *b = clean(fuzz_string(data, len));

	if (a != NULL && b != NULL)
		ZKL_CHECK(zkl_roots_nest(a, b) == (has_ancestor(a, b) || has_ancestor(b, a)));
}

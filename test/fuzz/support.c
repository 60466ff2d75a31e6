/*
 * support.c
 *	  Joins a target to libFuzzer, and states ZooKeeper's rules for paths a second time.
 */
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>

#include "fuzz.h"

typedef struct Block
{
	struct Block *next;
	void *memory;
} Block;

static Block *blocks;

void
zkl_check_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
	abort();
}

void *
fuzz_alloc(size_t size)
{
	Block *block = malloc(sizeof(Block));

	*block = (Block){.next = blocks, .memory = malloc(size)};
	blocks = block;
	return block->memory;
}

char *
fuzz_string(const char *data, int len)
{
	char *string = fuzz_alloc(len + 1);

	memcpy(string, data, len);
	string[len] = '\0';
	return string;
}

char *
fuzz_take(const char **data, int *len, char separator)
{
	const char *end = memchr(*data, separator, *len);
	int taken = end ? (int) (end - *data) : *len;
	char *string = fuzz_string(*data, taken);

	*data += taken + (end != NULL);
	*len -= taken + (end != NULL);
	return string;
}

/* The server's rule. It would read bad UTF-8 as U+FFFD, which the rule forbids. */
bool
fuzz_is_legal_element(const char *element, int len)
{
	mbstate_t state = {0};

	if (len == 0 || (len <= 2 && memcmp(element, "..", len) == 0))
		return false;
	while (len > 0)
	{
		wchar_t code;
		size_t size = mbrtowc(&code, element, len, &state);

		if (size > (size_t) len || code == '/' || code <= 0x1F || (code >= 0x7F && code <= 0x9F) ||
			(code >= 0xD800 && code <= 0xF8FF) || code >= 0xFFF0)
			return false;
		element += size;
		len -= (int) size;
	}
	return true;
}

bool
fuzz_is_clean_root(const char *root)
{
	if (strlen(root) > 200)
		return false;
	while (*root == '/')
	{
		int len = (int) strcspn(++root, "/");

		if (*root == '%' || !fuzz_is_legal_element(root, len))
			return false;
		root += len;
	}
	return *root == '\0';
}

/* The seeds go into the corpus directory, which is the last argument. */
int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	ZKL_CHECK(setlocale(LC_CTYPE, "C.UTF-8") != NULL);
	for (int i = 0; fuzz_seeds[i] != NULL; i++)
	{
		char path[4096];
		FILE *file;

		snprintf(path, sizeof(path), "%s/seed-%d", (*argv)[*argc - 1], i);
		file = fopen(path, "w");
		if (file == NULL)
			break; /* one input is being replayed */
		fputs(fuzz_seeds[i], file);
		fclose(file);
	}
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one((const char *) data, (int) size);
	while (blocks != NULL)
	{
		Block *block = blocks;

		blocks = block->next;
		free(block->memory);
		free(block);
	}
	return 0;
}

/*
 * keys.c
 *	  Keeps keys in a backend's memory, each at its own size.
 */
#include "postgres.h"

#include "backend/lock/keys.h"

ZklKey *
zkl_keys_duplicate(MemoryContext memory, const ZklKey *key)
{
	ZklKey *copy = MemoryContextAlloc(memory, zkl_key_size(key));

	zkl_key_copy(copy, key);
	return copy;
}

static uint32
hash_key(const void *key, Size size)
{
	return (*(ZklKey *const *) key)->hash;
}

static int
compare_keys(const void *a, const void *b, Size size)
{
	return !zkl_key_equal(*(ZklKey *const *) a, *(ZklKey *const *) b);
}

HTAB *
zkl_keys_create_table(MemoryContext memory, const char *name, Size entry_size)
{
	HASHCTL control = {.keysize = sizeof(ZklKey *),
					   .entrysize = entry_size,
					   .hash = hash_key,
					   .match = compare_keys,
					   .hcxt = memory};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

/*
 * keys.h
 *	  Copies of keys, and hash tables by key.
 */
#ifndef ZKL_BACKEND_LOCK_KEYS_H
#define ZKL_BACKEND_LOCK_KEYS_H

#include "utils/hsearch.h"

#include "core/format/name.h"

extern ZklKey *zkl_keys_duplicate(MemoryContext memory, const ZklKey *key);

/* Each entry begins with a pointer to its key. */
extern HTAB *zkl_keys_create_table(MemoryContext memory, const char *name, Size entry_size);

#endif

/*
 * fuzz.h
 *	  What the fuzz targets share.
 *
 * A target is one fuzz_*.c file in this directory that defines fuzz_one and fuzz_seeds. It is
 * linked with the parts of src/core whose headers it includes.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>
#include <string.h>

#include "core/check.h"

/* For seeds near a limit. */
#define TEN(text) text text text text text text text text text text

/* The bytes are not terminated, and ASan sees any read past them. */
extern void fuzz_one(const char *data, int len);

/* Inputs to start from, and a NULL. */
extern const char *const fuzz_seeds[];

/* Memory of exactly this size, so that ASan sees an overrun. It is freed after the input. */
extern void *fuzz_alloc(size_t size);

/* A terminated copy. */
extern char *fuzz_string(const char *data, int len);

/* Takes what comes before the next separator off the input, as a string. */
extern char *fuzz_take(const char **data, int *len, char separator);

/* Would ZooKeeper take this as one element of a path? Shares no code with the core. */
extern bool fuzz_is_legal_element(const char *element, int len);

/* "", or legal elements that are not reserved, each after a slash, within the limit. */
extern bool fuzz_is_clean_root(const char *root);

#endif

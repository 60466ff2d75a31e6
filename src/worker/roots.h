/*
 * roots.h
 *	  Makes a root fit for use, and remembers those that are.
 */
#ifndef ZKL_WORKER_ROOTS_H
#define ZKL_WORKER_ROOTS_H

#include "worker/client.h"

/* Answers ZKL_NODE_EXISTS, with the other root as data, if the two nest. */
extern void zkl_roots_prepare(const char *root, ZklCallback callback, void *argument);

/* They may be gone, or somewhere else. */
extern void zkl_roots_forget(void);

#endif

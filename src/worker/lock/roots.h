/*
 * roots.h
 *	  Makes a root fit for use, and remembers those that are.
 */
#ifndef ZKL_WORKER_LOCK_ROOTS_H
#define ZKL_WORKER_LOCK_ROOTS_H

#include "worker/zookeeper/client.h"

/* Answers ZKL_NODE_EXISTS, with the other root as data, if the two nest. The callback may be NULL.
 */
extern void zkl_roots_prepare(const char *root, ZklCallback callback, void *argument);

/* They may be gone, or somewhere else. */
extern void zkl_roots_forget(void);

/*
 * For a ready connection: keeps the report on the server-wide root current, on each connection and
 * after a refusal. Returns when it must run again.
 */
extern int64 zkl_roots_work(int64 now_us);
extern void zkl_roots_check_again(void);
extern bool zkl_roots_is_checking(void);

#endif

/*
 * roots.h
 *	  Makes a root fit for use, and remembers those that are.
 */
#ifndef ZKL_WORKER_LOCK_ROOTS_H
#define ZKL_WORKER_LOCK_ROOTS_H

#include "worker/zookeeper/client.h"

/*
 * Creates the root if need be, and tries it out. If it nests with another root, the reply is
 * ZKL_NODE_EXISTS, with the other root as its data. The callback may be NULL.
 */
extern void zkl_roots_prepare(const char *root, ZklCallback callback, void *argument);

/* Forgets the known roots when a session ends: the next session may not find them. */
extern void zkl_roots_forget(void);

/*
 * Keeps the report on the server-wide root current, by checking the root on each connection and
 * after a refusal. The connection must be ready. Returns when to call it again.
 */
extern int64 zkl_roots_work(int64 now_us);
extern void zkl_roots_check_again(void);
extern bool zkl_roots_is_checking(void);

#endif

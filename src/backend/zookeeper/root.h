/*
 * root.h
 *	  The root under which this backend locks.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_ROOT_H
#define ZKL_BACKEND_ZOOKEEPER_ROOT_H

/* Raises an error unless both the settings and the current root are usable. */
extern void zkl_root_require(void);

/* Has the worker prepare the root even if it is known, as when it has gone from ZooKeeper. */
extern void zkl_root_restore(void);

#endif

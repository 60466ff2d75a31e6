/*
 * root.h
 *	  The root under which this backend locks.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_ROOT_H
#define ZKL_BACKEND_ZOOKEEPER_ROOT_H

/* Raises an error unless the settings are usable and the current root is. */
extern void zkl_root_require(void);

/* The root has gone from ZooKeeper. */
extern void zkl_root_restore(void);

#endif

/*
 * listings.h
 *	  Lists several sibling directories of one root, in a single call from a backend.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_LISTINGS_H
#define ZKL_WORKER_ZOOKEEPER_LISTINGS_H

#include "worker/zookeeper/client.h"

/*
 * The op's path is the first directory. Its data holds the last path element of each further
 * directory, NUL-terminated. For each directory in turn, the reply's data has the NUL-terminated
 * names of its children, and then an empty name.
 */
extern void zkl_listings_start(const ZklOp *op, ZklCallback callback, void *argument);

#endif

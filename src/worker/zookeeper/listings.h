/*
 * listings.h
 *	  Lists several directories of one root for the price of one errand.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_LISTINGS_H
#define ZKL_WORKER_ZOOKEEPER_LISTINGS_H

#include "worker/zookeeper/client.h"

/*
 * The command's path is the first directory, and its data the last elements of the others, each
 * terminated. The answer has each one's children, terminated, and then an empty name.
 */
extern void zkl_listings_start(const ZklOp *op, ZklCallback callback, void *argument);

#endif

/*
 * batch_read.h
 *	  Lists or gets several znodes below one parent, in a single call from a backend.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_BATCH_READ_H
#define ZKL_WORKER_ZOOKEEPER_BATCH_READ_H

#include "worker/zookeeper/client.h"

/*
 * The op's path is the first znode. Its data holds the path of each further one, NUL-terminated,
 * and relative to the ancestor that is as many levels above the first as that path has elements.
 *
 * The reply's data has a part for each znode in turn. For a listing, that is the NUL-terminated
 * names of its children, and then an empty name. For a get, it is a ZklReadHeader and the data.
 */
extern void zkl_batch_read_start(const ZklOp *op, ZklCallback callback, void *argument);

#endif

/*
 * publish.h
 *	  Publishes this instance's position, if anybody replicates from it.
 */
#ifndef ZKL_WORKER_REPLICATION_PUBLISH_H
#define ZKL_WORKER_REPLICATION_PUBLISH_H

#include "worker/lock/core_io.h"

extern const ZklRider zkl_publish_rider;

/* The connection must be ready. Returns when to call it again. */
extern int64 zkl_publish_work(int64 now_us);

/* Is the position in ZooKeeper, as far as it should and can be? */
extern bool zkl_publish_is_done(void);

/* Have all replicas got the commits under locks, so that the position may go with the session? */
extern bool zkl_publish_is_needless(void);

#endif

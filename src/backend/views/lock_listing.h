/*
 * lock_listing.h
 *	  Finds out who holds and awaits locks. Each survey is sorted, and allocated.
 */
#ifndef ZKL_BACKEND_VIEWS_LOCK_LISTING_H
#define ZKL_BACKEND_VIEWS_LOCK_LISTING_H

#include "core/peers/cluster_snapshot.h"
#include "core/peers/message.h"

/* Needs no ZooKeeper. */
extern ZklClusterSnapshot zkl_lock_listing_local(void);

/* What the instances answer. */
extern ZklClusterSnapshot zkl_ask_peers(const ZklQuestion *question);

/* These add the bare tickets: of one lock; of the current root, or of every root in use. */
extern ZklClusterSnapshot zkl_lock_listing_of_lock(const ZklKey *key);
extern ZklClusterSnapshot zkl_lock_listing_of_cluster(bool all_roots);

#endif

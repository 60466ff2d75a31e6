/*
 * lock_listing.h
 *	  Finds out who holds and awaits locks. Each result is sorted, and newly allocated.
 */
#ifndef ZKL_BACKEND_VIEWS_LOCK_LISTING_H
#define ZKL_BACKEND_VIEWS_LOCK_LISTING_H

#include "core/peers/cluster_snapshot.h"
#include "core/peers/message.h"

/* This instance's locks only. Needs no ZooKeeper. */
extern ZklClusterSnapshot zkl_lock_listing_local(void);

/* Puts the question to the instances, and joins their answers. */
extern ZklClusterSnapshot zkl_ask_peers(const ZklQuestion *question);

/*
 * These add the bare tickets, which no instance's answer accounts for. The first covers one lock,
 * and the second the current root, or every root in use.
 */
extern ZklClusterSnapshot zkl_lock_listing_of_lock(const ZklKey *key);
extern ZklClusterSnapshot zkl_lock_listing_of_cluster(bool all_roots);

#endif

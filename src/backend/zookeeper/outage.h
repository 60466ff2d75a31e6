/*
 * outage.h
 *	  When a call gives up on ZooKeeper.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_OUTAGE_H
#define ZKL_BACKEND_ZOOKEEPER_OUTAGE_H

/*
 * From now on, this deadline too ends a wait for a connection. Returns the one before, which the
 * caller must put back however it ends.
 */
extern int64 zkl_outage_limit(int64 deadline_us);

/*
 * Raises an error once a wait has gone on for too long without a connection, or for connect_timeout
 * with one that is of no use. Returns when to check again.
 */
extern int64 zkl_outage_check(int64 began_us, bool is_stuck);

/* One sleep of a call that needs an answer from ZooKeeper, with that check. */
extern void zkl_wait_for_reply(int64 began_us);

#endif

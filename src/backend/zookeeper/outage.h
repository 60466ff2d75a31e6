/*
 * outage.h
 *	  When a backend gives up on ZooKeeper.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_OUTAGE_H
#define ZKL_BACKEND_ZOOKEEPER_OUTAGE_H

/*
 * Sets a deadline that, besides connect_timeout, ends any wait for a connection. Returns the
 * previous deadline, which the caller must restore, after an error too.
 */
extern int64 zkl_outage_limit(int64 deadline_us);

/* The same, but an earlier deadline stays. */
extern int64 zkl_outage_narrow(int64 deadline_us);

/*
 * Until this time, reaching connect_timeout gives a warning in place of an error. The caller must
 * reset the time to 0, after an error too.
 */
extern void zkl_outage_outlast(int64 until_us);

/*
 * Raises an error once a wait has gone on for too long without a connection, or for connect_timeout
 * if there is a connection but the caller is stuck. Returns when to check again.
 */
extern int64 zkl_outage_check(int64 began_us, bool is_stuck);

/* Makes that check, and sleeps once, for a caller that needs a reply from ZooKeeper. */
extern void zkl_wait_for_reply(int64 began_us);

#endif

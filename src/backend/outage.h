/*
 * outage.h
 *	  When a call gives up on ZooKeeper.
 */
#ifndef ZKL_OUTAGE_H
#define ZKL_OUTAGE_H

/*
 * One sleep of a call that needs an answer from ZooKeeper. Raises an error once the call has gone
 * without a connection for connect_timeout.
 */
extern void zkl_wait_for_answer(int64 began_us);

extern int64 zkl_wait_connect_deadline(int64 began_us);

#endif

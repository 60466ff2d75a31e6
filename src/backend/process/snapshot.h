/*
 * snapshot.h
 *	  Keeps a waiter's snapshot from holding others up.
 */
#ifndef ZKL_BACKEND_PROCESS_SNAPSHOT_H
#define ZKL_BACKEND_PROCESS_SNAPSHOT_H

/*
 * Gives up the snapshot of a client's statement that is nothing but a call of ours. For as long as
 * the call waits, it would hold up vacuum, concurrent index builds and, on a standby, recovery. The
 * lock's holder, or the replication that the call waits for, may well need those. Reading a catalog
 * sets the backend's xmin again.
 */
extern void zkl_drop_needless_snapshot(void);

#endif

/*
 * slots.h
 *	  Reads how far this instance's standbys and subscribers have come.
 */
#ifndef ZKL_WORKER_REPLICATION_SLOTS_H
#define ZKL_WORKER_REPLICATION_SLOTS_H

#include "core/replication/position.h"

/* Has this instance a replication slot, or a standby? Takes no lock. */
extern bool zkl_slots_has_replicas(void);
extern bool zkl_slots_has_connected_replicas(void);

/* Sets the position's logical slots, and what its standbys have. */
extern void zkl_slots_read(ZklPosition *position);

/* Has each standby that is connected received the WAL up to here? */
extern bool zkl_slots_standbys_have(uint64 lsn);

#endif

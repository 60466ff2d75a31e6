/*
 * state.c
 *	  Sets up the shared memory of the wait for replication.
 */
#include "postgres.h"

#include "shared/replication/state.h"

ZklReplication *zkl_replication;

static void
init_memory(void *memory)
{
	zkl_replication = memory;
	zkl_replication->started_at = GetCurrentTimestamp();
}

void
zkl_replication_request(void)
{
	zkl_state_add_area("zklock replication", sizeof(ZklReplication), init_memory);
}

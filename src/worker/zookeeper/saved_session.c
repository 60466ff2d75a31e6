/*
 * saved_session.c
 *	  Maps the saved session's memory, which survives when the postmaster resets shared memory.
 *
 * If the session were saved in a file, a copy of the data directory could take over, or close, a
 * live session.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "worker/zookeeper/saved_session.h"

ZklSavedSession *zkl_saved;

void
zkl_saved_session_map(void)
{
	zkl_saved = mmap(NULL, sizeof(ZklSavedSession), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (zkl_saved == MAP_FAILED)
		ereport(FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("zklock could not map memory: %m"));
}

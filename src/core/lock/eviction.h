/*
 * eviction.h
 *	  Gives idle tickets up before their time.
 */
#ifndef ZKL_CORE_LOCK_EVICTION_H
#define ZKL_CORE_LOCK_EVICTION_H

#include "core/lock/table.h"

/*
 * Gives up idle tickets, the least recently used first, until there is room for one more ticket
 * with a path of this length.
 */
extern void zkl_eviction_make_room(ZklStep *step, int path_bytes);

extern void zkl_eviction_end_all(ZklStep *step);

#endif

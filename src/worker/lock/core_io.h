/*
 * core_io.h
 *	  Carries the core's calls to ZooKeeper, and the replies and watch events back.
 */
#ifndef ZKL_WORKER_LOCK_CORE_IO_H
#define ZKL_WORKER_LOCK_CORE_IO_H

#include "core/session/session.h"

extern ZklSession *zkl_session;

/* Lets another feature put one write in front of any of the core's multis. */
typedef struct ZklRider
{
	bool (*add_op)(const ZklCall *call, ZklOp *op); /* returns whether it has filled in the op */
	void (*take_reply)(ZklVerb verb, const ZklReply *reply);
} ZklRider;

extern void zkl_core_io_init(const ZklRider *rider);
extern void zkl_core_io_reload(void);

/* Has the core plan its calls, and sends them. Returns when to call it again. */
extern int64 zkl_core_io_work(void);

#endif

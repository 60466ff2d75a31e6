/*
 * queries.h
 *	  Puts a question to the instances, this one included, and answers theirs.
 */
#ifndef ZKL_WORKER_PEERS_QUERIES_H
#define ZKL_WORKER_PEERS_QUERIES_H

#include "core/peers/message.h"
#include "worker/zookeeper/client.h"

/* Valid until its callback has returned, or it is cancelled. */
typedef struct ZklQueryHandle ZklQueryHandle;

/*
 * The answer's data is one snapshot for each instance, ours first, all taken after this call. Ours
 * is left out if zkl_snapshot_is_left_to_reader. The answer is lost if the connection was, and then
 * has what there is. The callback may be NULL, and never runs within this call.
 */
extern ZklQueryHandle *zkl_query_start(const ZklQuestion *question, ZklCallback callback,
									   void *argument);
extern void zkl_query_cancel(ZklQueryHandle *handle);

/* Within a poll's callback: is the other one about to get the same answer? */
extern bool zkl_query_shares_answer(const ZklQueryHandle *handle, const ZklQueryHandle *other);

/* Returns when it must run again. */
extern int64 zkl_queries_work(int64 now_us);

#endif

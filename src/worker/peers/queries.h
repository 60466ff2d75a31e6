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
 * The callback's reply has one snapshot for each instance, ours first, all taken after this
 * function was called. Ours is left out if zkl_snapshot_is_left_to_reader. If the connection was
 * lost, the reply is marked lost and has what was gathered. The callback may be NULL, and is never
 * called from within this function.
 */
extern ZklQueryHandle *zkl_query_start(const ZklQuestion *question, ZklCallback callback,
									   void *argument);
extern void zkl_query_cancel(ZklQueryHandle *handle);

/* For use in a peer query's callback: is the other handle about to get the same reply? */
extern bool zkl_query_shares_answer(const ZklQueryHandle *handle, const ZklQueryHandle *other);

/* Returns when it must be called again. */
extern int64 zkl_queries_work(int64 now_us);

#endif

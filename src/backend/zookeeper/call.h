/*
 * call.h
 *	  Has the worker make a ZooKeeper call, and waits for the reply.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_CALL_H
#define ZKL_BACKEND_ZOOKEEPER_CALL_H

#include "core/format/text.h"
#include "shared/backend_call.h"

/*
 * The reply may be marked as lost. Its data is allocated, and ends with a zero byte. Raises an
 * error once the wait that began at began_us has gone on too long without a usable connection.
 */
extern ZklReply zkl_call_make(ZklCallKind kind, const ZklOp *op, int64 began_us);

/* Repeats the call until a reply is not lost. The op must be safe to repeat. */
extern ZklReply zkl_call_repeat(ZklCallKind kind, const ZklOp *op);

/*
 * For after a commit or an abort: neither throws nor allocates. The data lasts until the next call.
 * A reply that is late, or too long for the slot, reads as ZKL_OTHER_ERROR.
 */
extern ZklReply zkl_call_make_quietly(const ZklOp *op, int64 until_us);

/* Writes that share their round trips. Nothing here throws or allocates. */
typedef struct ZklPipeline
{
	uint32 failures; /* the slot's pipeline_failures when the pipeline began */
	bool is_broken;
} ZklPipeline;

extern ZklPipeline zkl_pipeline_begin(void);

/*
 * Returns once the write is ahead of all that this instance sends later, or the pipeline is broken.
 */
extern void zkl_pipeline_send(ZklPipeline *pipeline, const ZklOp *op, int64 until_us);

/* True if all the writes are known to have succeeded. Otherwise any of them may have. */
extern bool zkl_pipeline_await(const ZklPipeline *pipeline, int64 until_us);

/* Takes zero-terminated names off the front of a listing, up to an empty name or the end. */
extern char **zkl_call_take_names(ZklText *data, int *count);

/* Takes one znode's reply off the front of the data that a batch of gets returned. */
extern ZklReply zkl_call_take_read(ZklText *data);

#endif

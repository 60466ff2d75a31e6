/*
 * call.h
 *	  Has the worker do one thing in ZooKeeper, and waits for the answer.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_CALL_H
#define ZKL_BACKEND_ZOOKEEPER_CALL_H

#include "core/format/text.h"
#include "shared/backend_call.h"

/*
 * The answer's data is allocated and terminated, and the answer may be lost. Raises an error once
 * the call that began at began_us has waited too long for a connection.
 */
extern ZklReply zkl_call_make(ZklCallKind kind, const ZklOp *op, int64 began_us);

/* Runs it until an answer is not lost. It must be safe to do twice. */
extern ZklReply zkl_call_repeat(ZklCallKind kind, const ZklOp *op);

/*
 * For after a commit or an abort: neither throws nor allocates. The data lasts until the next
 * errand. An answer that is late, or too long for the slot, reads as ZKL_OTHER_ERROR.
 */
extern ZklReply zkl_call_make_quietly(const ZklOp *op, int64 until_us);

/* Writes that share their round trips. Nothing here throws or allocates. */
typedef struct ZklPipeline
{
	uint32 failures; /* of the slot, at the start */
	bool is_broken;
} ZklPipeline;

extern ZklPipeline zkl_pipeline_begin(void);

/* Returns once the write is on its way, ahead of all that this instance sends later; or false. */
extern bool zkl_pipeline_send(ZklPipeline *pipeline, const ZklOp *op, int64 until_us);

/* True if all are known to have succeeded. Otherwise any of them may have. */
extern bool zkl_pipeline_await(const ZklPipeline *pipeline, int64 until_us);

/* Takes terminated names off the front of a listing, up to an empty one or the end. */
extern char **zkl_call_take_names(ZklText *data, int *count);

#endif

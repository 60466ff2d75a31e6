/*
 * backend_call.h
 *	  A ZooKeeper call or a peer query that a backend has the worker send for it.
 */
#ifndef ZKL_SHARED_BACKEND_CALL_H
#define ZKL_SHARED_BACKEND_CALL_H

#include "lib/ilist.h"
#include "storage/dsm.h"

#include "core/session/op.h"

/* Room for a job's record and details. */
#define ZKL_CALL_DATA_SIZE 9984

#define ZKL_CALL_OPS 2

/* In the reply to a batch of gets, this comes before each znode's data. */
typedef struct ZklReadHeader
{
	ZklStatus status;
	int version;
	int data_len;
} ZklReadHeader;

typedef enum ZklCallKind
{
	ZKL_CALL_OP,
	ZKL_CALL_TWO_WRITES,  /* one multi */
	ZKL_CALL_PIPELINED,	  /* a write, replied to once sent; its outcome is only counted */
	ZKL_CALL_PEER_QUERY,  /* the data is a question's message; the reply's is snapshots */
	ZKL_CALL_FEW_READS,	  /* see worker/zookeeper/batch_read.h */
	ZKL_CALL_BULK_READ,	  /* the same, but the reply may be long, so these take turns */
	ZKL_CALL_PREPARE_ROOT /* ZKL_NODE_EXISTS: it nests with the root in the reply's data */
} ZklCallKind;

typedef enum ZklCallState
{
	ZKL_CALL_IDLE,
	ZKL_CALL_QUEUED,
	ZKL_CALL_SENT,
	ZKL_CALL_REPLIED
} ZklCallState;

/* Protected by the call lock. The backend writes the call, and the worker the reply. */
typedef struct ZklBackendCall
{
	dlist_node link;
	uint64 id; /* a reply that carries another id has come too late */
	_Atomic ZklCallState state;
	ZklCallKind kind;
	ZklOp ops[ZKL_CALL_OPS]; /* with their paths in "paths", and their data end to end in "data" */

	/*
	 * The reply's bytes are in "data", or in the overflow. For a listing they are the names, each
	 * terminated.
	 */
	ZklReply reply;

	bool found_no_room;	 /* the overflow could not be allocated */
	dsm_handle overflow; /* for a reply too long for "data"; pinned while any call names it */

	/* The worker's count of pipelined writes that ZooKeeper has yet to reply to. */
	_Atomic int pipelined;

	/* The worker's count of all pipelined writes that have failed or were lost. */
	_Atomic uint32 pipeline_failures;

	char paths[ZKL_CALL_OPS][ZKL_PATH_SIZE];
	char data[ZKL_CALL_DATA_SIZE];
} ZklBackendCall;

#endif

/*
 * backend_call.h
 *	  A ZooKeeper call or a peer query that a backend has the worker send for it.
 */
#ifndef ZKL_SHARED_BACKEND_CALL_H
#define ZKL_SHARED_BACKEND_CALL_H

#include "lib/ilist.h"
#include "storage/dsm.h"

#include "core/session/op.h"

#define ZKL_CALL_DATA_SIZE 2048

typedef enum ZklCallKind
{
	ZKL_CALL_OP,
	ZKL_CALL_PIPELINED,	  /* a write, replied to once sent; its outcome is only counted */
	ZKL_CALL_PEER_QUERY,  /* the data is a question's message; the reply's is snapshots */
	ZKL_CALL_LISTINGS,	  /* see worker/zookeeper/listings.h */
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
	ZklOp op;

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

	char path[ZKL_PATH_SIZE];
	char data[ZKL_CALL_DATA_SIZE];
} ZklBackendCall;

#endif

/*
 * backend_call.h
 *	  One plain ZooKeeper operation that a backend has the worker run for it.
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
	ZKL_CALL_PIPELINED,	  /* a write, answered once it is sent; its outcome is only counted */
	ZKL_CALL_PEER_QUERY,  /* the data is a message with the question; the answer, snapshots */
	ZKL_CALL_LISTINGS,	  /* see worker/zookeeper/listings.h */
	ZKL_CALL_PREPARE_ROOT /* ZKL_NODE_EXISTS: it nests with the root in the answer's data */
} ZklCallKind;

typedef enum ZklCallState
{
	ZKL_CALL_IDLE,
	ZKL_CALL_QUEUED,
	ZKL_CALL_SENT,
	ZKL_CALL_REPLIED
} ZklCallState;

/* Guarded by the errand lock. The backend writes the question, the worker the answer. */
typedef struct ZklBackendCall
{
	dlist_node link;
	uint64 id; /* an answer for another is too late */
	_Atomic ZklCallState state;
	ZklCallKind kind;
	ZklOp op;
	ZklReply reply;		   /* its data is below, or in the overflow; a listing's is the names, each
							  terminated */
	bool found_no_room;	   /* for the overflow */
	dsm_handle overflow;   /* for an answer too long for data; pinned while any errand names it */
	_Atomic int pipelined; /* the worker's: such writes that ZooKeeper has yet to answer, */
	_Atomic uint32 pipeline_failures; /* and all that have failed or were lost */
	char path[ZKL_PATH_SIZE];
	char data[ZKL_CALL_DATA_SIZE];
} ZklBackendCall;

#endif

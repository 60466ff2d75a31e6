/*
 * errand.h
 *	  One plain ZooKeeper operation that a backend has the worker run for it.
 */
#ifndef ZKL_ERRAND_H
#define ZKL_ERRAND_H

#include "lib/ilist.h"
#include "storage/dsm.h"

#include "core/op.h"

#define ZKL_ERRAND_DATA_SIZE 2048

typedef enum ZklErrandKind
{
	ZKL_ERRAND_COMMAND,
	ZKL_ERRAND_PIPELINED,	/* a write, answered once it is sent; its outcome is only counted */
	ZKL_ERRAND_POLL,		/* the data is a letter with the question; the answer, snapshots */
	ZKL_ERRAND_LISTINGS,	/* see worker/listings.h */
	ZKL_ERRAND_PREPARE_ROOT /* ZKL_NODE_EXISTS: it nests with the root in the answer's data */
} ZklErrandKind;

typedef enum ZklErrandState
{
	ZKL_ERRAND_IDLE,
	ZKL_ERRAND_QUEUED,
	ZKL_ERRAND_SENT,
	ZKL_ERRAND_ANSWERED
} ZklErrandState;

/* Guarded by the errand lock. The backend writes the question, the worker the answer. */
typedef struct ZklErrand
{
	dlist_node link;
	uint64 id; /* an answer for another is too late */
	_Atomic ZklErrandState state;
	ZklErrandKind kind;
	ZklOp op;
	ZklReply reply;		   /* its data is below, or in the overflow; a listing's is the names, each
							  terminated */
	bool found_no_room;	   /* for the overflow */
	dsm_handle overflow;   /* for an answer too long for data; pinned while any errand names it */
	_Atomic int pipelined; /* the worker's: such writes that ZooKeeper has yet to answer, */
	_Atomic uint32 pipeline_failures; /* and all that have failed or were lost */
	char path[ZKL_PATH_SIZE];
	char data[ZKL_ERRAND_DATA_SIZE];
} ZklErrand;

#endif

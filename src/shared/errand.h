/*
 * errand.h
 *	  One plain ZooKeeper operation that a backend has the worker run for it.
 */
#ifndef ZKL_ERRAND_H
#define ZKL_ERRAND_H

#include "lib/ilist.h"
#include "storage/dsm.h"

#include "core/session.h"

#define ZKL_PATH_SIZE (ZKL_DIRECTORY_SIZE + ZKL_NODE_NAME_SIZE + 64)
#define ZKL_ERRAND_DATA_SIZE 2048
#define ZKL_ANY_VERSION (-1)

typedef enum ZklVerb
{
	ZKL_VERB_CHECK, /* a write that changes nothing: reads after it are current */
	ZKL_VERB_CREATE,
	ZKL_VERB_CREATE_EPHEMERAL,
	ZKL_VERB_CREATE_TICKET, /* ephemeral and sequential */
	ZKL_VERB_SET,
	ZKL_VERB_DELETE,
	ZKL_VERB_EXISTS,
	ZKL_VERB_GET,
	ZKL_VERB_LIST,
	ZKL_VERB_UNWATCH_DATA,
	ZKL_VERB_UNWATCH_CHILDREN
} ZklVerb;

typedef struct ZklCommand
{
	ZklVerb verb;
	const char *path; /* within the chroot, which itself is ""; only "/" lies outside */
	const char *data;
	int data_len;
	int version; /* for a check, set or delete */
} ZklCommand;

typedef struct ZklAnswer
{
	bool lost;			/* with the connection: it may or may not have been done */
	bool found_no_room; /* in shared memory, on its way to a backend */
	ZklStatus status;
	int version;
	int64 created_zxid;
	int64 modified_zxid;
	int child_count;
	int data_len;
	const char *data; /* for a backend's listing, the names, each terminated */
} ZklAnswer;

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
	ZklCommand command;
	ZklAnswer answer;
	dsm_handle overflow;   /* for an answer too long for data; pinned while any errand names it */
	_Atomic int pipelined; /* the worker's: such writes that ZooKeeper has yet to answer, */
	_Atomic uint32 pipeline_failures; /* and all that have failed or were lost */
	char path[ZKL_PATH_SIZE];
	char data[ZKL_ERRAND_DATA_SIZE];
} ZklErrand;

/* What only the views ask for. It may be long, so such errands take turns. */
static inline bool
zkl_errand_is_listing(ZklErrandKind kind, ZklVerb verb)
{
	return kind == ZKL_ERRAND_LISTINGS || (kind == ZKL_ERRAND_COMMAND && verb == ZKL_VERB_LIST);
}

#endif

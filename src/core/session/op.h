/*
 * op.h
 *	  Defines ZooKeeper's ops and replies, for the core, the backends and the client alike.
 */
#ifndef ZKL_CORE_SESSION_OP_H
#define ZKL_CORE_SESSION_OP_H

#include "core/format/name.h"
#include "core/format/node.h"

#define ZKL_PATH_SIZE (ZKL_DIRECTORY_SIZE + ZKL_NODE_NAME_SIZE + 64)
#define ZKL_ANY_VERSION (-1)

typedef enum ZklVerb
{
	/* Writes, which can share a multi. */
	ZKL_VERB_CHECK, /* changes nothing, but reads after it are current */
	ZKL_VERB_CREATE,
	ZKL_VERB_CREATE_EPHEMERAL,
	ZKL_VERB_CREATE_TICKET, /* ephemeral and sequential */
	ZKL_VERB_SET,
	ZKL_VERB_DELETE,

	/* Each of these is a call of its own. */
	ZKL_VERB_EXISTS,
	ZKL_VERB_GET,
	ZKL_VERB_LIST,
	ZKL_VERB_UNWATCH_DATA,
	ZKL_VERB_UNWATCH_CHILDREN
} ZklVerb;

static inline bool
zkl_verb_writes(ZklVerb verb)
{
	return verb <= ZKL_VERB_DELETE;
}

typedef struct ZklOp
{
	ZklVerb verb;
	const char *path; /* within the chroot, which itself is ""; only "/" lies outside */
	const char *data;
	int data_len;
	int version; /* for a check, set or delete */
} ZklOp;

/* The statuses that a reply can have in a live session. Any other means a lost connection. */
typedef enum ZklStatus
{
	ZKL_OK,
	ZKL_NO_NODE,
	ZKL_NODE_EXISTS,
	ZKL_NOT_EMPTY,
	ZKL_BAD_VERSION,
	ZKL_NO_AUTH,
	ZKL_LOCAL_SESSION, /* the server keeps the session to itself, and allows no ephemeral znode */
	ZKL_OTHER_ERROR
} ZklStatus;

/* Whom a znode's ACL admits. */
typedef struct ZklAcl
{
	int version;
	const char *digest;	  /* a user and password's hash that may do everything, or NULL */
	bool has_certificate; /* a certificate's identity may do everything */
	bool has_others;
} ZklAcl;

/*
 * A reply has only the fields that apply to its verb. Its pointers last until the callback returns.
 */
typedef struct ZklReply
{
	bool lost; /* the connection was lost: the call may or may not have taken effect */
	ZklStatus status;
	int version;
	int64_t created_zxid;
	const char *data;
	int data_len;
	int child_count;
	char **children;
	const ZklNode *queue; /* for the core: the children, from zkl_node_parse_queue */
	int queue_len;
	ZklAcl acl;
	int failed_op; /* of a multi that failed; see zkl_reply_without_rider for -1 */

	/* For a multi that succeeded, by op: a ticket's sequence number, or a set's zxid. */
	const int64_t *results;
} ZklReply;

/* A rider is an op that the worker has put in front of the core's multi. The core never sees it. */
static inline ZklReply
zkl_reply_without_rider(ZklReply reply)
{
	if (reply.status == ZKL_OK)
		reply.results++;
	reply.failed_op--;
	return reply;
}

#endif

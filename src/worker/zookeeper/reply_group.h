/*
 * reply_group.h
 *	  Waits for the replies to several calls.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_REPLY_GROUP_H
#define ZKL_WORKER_ZOOKEEPER_REPLY_GROUP_H

#include "core/session/op.h"

/*
 * A lost connection replies on the spot. So whoever sends calls counts as one that is pending too,
 * or the group could end before its last call was sent.
 */
typedef struct ZklReplyGroup
{
	int pending;
	bool lost; /* any of them */
} ZklReplyGroup;

static inline void
zkl_reply_group_expect(ZklReplyGroup *group)
{
	group->pending++;
}

/* The reply is NULL for a sender that has finished. Returns whether it was the last. */
static inline bool
zkl_reply_group_take(ZklReplyGroup *group, const ZklReply *reply)
{
	group->lost |= reply != NULL && reply->lost;
	return --group->pending == 0;
}

#endif

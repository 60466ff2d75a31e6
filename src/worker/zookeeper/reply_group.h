/*
 * reply_group.h
 *	  Waits for the replies to several calls.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_REPLY_GROUP_H
#define ZKL_WORKER_ZOOKEEPER_REPLY_GROUP_H

#include "core/session/op.h"

/*
 * Without a connection, a call's callback is called at once. So the sender counts itself as pending
 * too, or the group could end before its last call was sent.
 */
typedef struct ZklReplyGroup
{
	int pending;
	bool lost; /* was any reply lost? */
} ZklReplyGroup;

static inline void
zkl_reply_group_expect(ZklReplyGroup *group)
{
	group->pending++;
}

/*
 * Counts a reply, or with NULL, that the sender has finished. Returns whether nothing is pending
 * any more.
 */
static inline bool
zkl_reply_group_take(ZklReplyGroup *group, const ZklReply *reply)
{
	group->lost |= reply != NULL && reply->lost;
	return --group->pending == 0;
}

#endif

/*
 * batch_read.c
 *	  Reads several znodes, a few at a time, and joins the replies, which come in order.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "worker/zookeeper/batch_read.h"
#include "worker/zookeeper/reply_group.h"

/* Grants and heartbeats wait behind the reads in flight, so their number is limited. */
#define READS_AT_ONCE 64

typedef struct Batch
{
	ZklCallback callback;
	void *argument;
	ZklVerb verb;
	ZklReplyGroup group;
	ZklStatus status; /* of the first znode */
	StringInfoData joined;
	int parent_len; /* how much of the path all share, with the slash */
	char path[ZKL_PATH_SIZE];
	int next; /* offset in "others" of the next path */
	int others_len;
	char others[FLEXIBLE_ARRAY_MEMBER];
} Batch;

static void on_read(const ZklReply *reply, void *argument);

static void
send_read(Batch *batch)
{
	zkl_reply_group_expect(&batch->group);
	zkl_client_send(&(ZklOp){.verb = batch->verb, .path = batch->path}, NULL, on_read, batch);
}

/* Sends further reads before it counts this reply, so that the group cannot end early. */
static void
take_reply(Batch *batch, const ZklReply *reply)
{
	while (!batch->group.lost && batch->next < batch->others_len &&
		   batch->group.pending <= READS_AT_ONCE)
	{
		const char *other = batch->others + batch->next;

		batch->next += (int) strlen(other) + 1;
		strlcpy(batch->path + batch->parent_len, other, ZKL_PATH_SIZE - batch->parent_len);
		send_read(batch);
	}
	if (!zkl_reply_group_take(&batch->group, reply))
		return;
	batch->callback(&(ZklReply){.lost = batch->group.lost,
								.status = batch->status,
								.data = batch->joined.data,
								.data_len = batch->joined.len},
					batch->argument);
	pfree(batch->joined.data);
	pfree(batch);
}

static void
append_children(StringInfo joined, const ZklReply *reply)
{
	for (int i = 0; i < reply->child_count; i++)
		appendBinaryStringInfo(joined, reply->children[i], (int) strlen(reply->children[i]) + 1);
	appendStringInfoChar(joined, '\0');
}

/*
 * No znode of ours is longer than ZKL_CALL_DATA_SIZE. A longer one is cut, and so fails to parse.
 */
static void
append_data(StringInfo joined, const ZklReply *reply)
{
	ZklReadHeader header = {reply->status, reply->version,
							Min(reply->data_len, ZKL_CALL_DATA_SIZE)};

	appendBinaryStringInfo(joined, (const char *) &header, sizeof(header));
	if (header.data_len > 0)
		appendBinaryStringInfo(joined, reply->data, header.data_len);
}

static void
on_read(const ZklReply *reply, void *argument)
{
	Batch *batch = argument;

	batch->group.lost |= reply->lost;
	if (batch->joined.len == 0)
		batch->status = reply->status;
	(batch->verb == ZKL_VERB_LIST ? append_children : append_data)(&batch->joined, reply);
	take_reply(batch, reply);
}

/* The length, with its slash, of the ancestor of "path" that "other" is relative to. */
static int
shared_len(const char *path, const char *other)
{
	const char *slash = strrchr(path, '/');

	for (const char *at = strchr(other, '/'); at != NULL; at = strchr(at + 1, '/'))
		slash = memrchr(path, '/', slash - path);
	return (int) (slash + 1 - path);
}

void
zkl_batch_read_start(const ZklOp *op, ZklCallback callback, void *argument)
{
	Batch *batch = palloc(sizeof(Batch) + op->data_len);

	*batch = (Batch){.callback = callback,
					 .argument = argument,
					 .verb = op->verb,
					 .group.pending = 1,
					 .others_len = op->data_len};
	initStringInfo(&batch->joined);
	strlcpy(batch->path, op->path, ZKL_PATH_SIZE);
	if (op->data_len > 0)
	{
		batch->parent_len = shared_len(op->path, op->data);
		memcpy(batch->others, op->data, op->data_len);
	}
	send_read(batch);
	take_reply(batch, NULL);
}

/*
 * queries.c
 *	  Drives the core's peer queries and answers, and gives them memory and snapshots.
 */
#include "postgres.h"

#include "core/peers/peer_answer.h"
#include "shared/peers/instance_snapshot.h"
#include "shared/state.h"
#include "worker/peers/answers.h"
#include "worker/peers/mailbox_io.h"
#include "worker/peers/peers.h"
#include "worker/peers/queries.h"
#include "worker/peers/stale_messages.h"
#include "worker/zookeeper/connection.h"

struct ZklQueryHandle
{
	ZklReader reader;
	ZklCallback callback;
	void *argument;
};

/* An answer's storage. The text's cursor is at the first byte that is unsent. */
typedef struct Draft
{
	ZklSnapshotCursor walk;
	StringInfoData text;
} Draft;

static ZklPeerQueries queries;
static ZklPeerAnswers answers;

static void
append_to_part(ZklPart *part, ZklText piece)
{
	if (part->storage == NULL)
		part->storage = makeStringInfo();
	appendBinaryStringInfo(part->storage, piece.bytes, piece.len);
}

static void
clear_part(ZklPart *part)
{
	StringInfo snapshot = part->storage;

	if (snapshot == NULL)
		return;
	pfree(snapshot->data);
	pfree(snapshot);
	part->storage = NULL;
}

/* Frees each part as it goes, so that the answers are not in memory twice. */
static void
join_snapshots(StringInfo all, ZklPeerQuery *query)
{
	if (!zkl_snapshot_is_left_to_reader(&query->asked.question))
		zkl_answer(all, &query->asked.question);
	for (ZklPart *part = query->parts; part < query->parts + query->part_count; part++)
	{
		ZklInstance silent = {.session = part->peer.session, .name = zkl_text(part->peer.name)};
		StringInfo snapshot = part->storage;

		if (part->state == ZKL_PART_WHOLE &&
			zkl_snapshot_is_valid(zkl_snapshot_text(snapshot), part->peer.session))
			appendBinaryStringInfo(all, snapshot->data, snapshot->len);
		else
			zkl_snapshot_append(all, zkl_snapshot_instance_frame(&silent));
		clear_part(part);
	}
}

static void
finish_query(ZklPeerQuery *query)
{
	ZklReply reply = {.lost = query->is_lost || !zkl_connection_is_ready()};
	StringInfoData all;

	initStringInfo(&all);
	join_snapshots(&all, query);
	reply.data = all.data;
	reply.data_len = all.len;
	while (!zkl_list_is_empty(&query->readers))
	{
		ZklQueryHandle *handle = (ZklQueryHandle *) query->readers.next;

		if (handle->callback != NULL)
			handle->callback(&reply, handle->argument);
		zkl_query_cancel(handle);
	}
	pfree(all.data);
}

static ZklText
unsent_text(const Draft *draft)
{
	return (ZklText){draft->text.data + draft->text.cursor, draft->text.len - draft->text.cursor};
}

static ZklText
write_answer(ZklPeerAnswer *answer, int bytes)
{
	Draft *draft = answer->storage;

	if (draft == NULL)
	{
		answer->storage = draft = palloc0(sizeof(Draft));
		initStringInfo(&draft->text);
	}
	zkl_answer_continue(&draft->text, &answer->asked.question, &draft->walk,
						draft->text.cursor + bytes);
	return unsent_text(draft);
}

/* An answer that waits for its turn keeps little more memory than its unsent bytes. */
static void
mark_sent(ZklPeerAnswer *answer, int bytes)
{
	Draft *draft = answer->storage;
	char *former = draft->text.data;
	ZklText unsent;

	draft->text.cursor += bytes;
	unsent = unsent_text(draft);
	if (unsent.len > draft->text.maxlen / 4)
		return;
	initStringInfo(&draft->text);
	appendBinaryStringInfo(&draft->text, unsent.bytes, unsent.len);
	pfree(former);
}

static void
forget_answer(ZklPeerAnswer *answer)
{
	Draft *draft = answer->storage;

	if (draft == NULL)
		return;
	pfree(draft->text.data);
	pfree(draft);
}

static void
init_once(void)
{
	static const ZklQueryIo query_io = {append_to_part, clear_part, finish_query};
	static const ZklAnswerIo answer_io = {write_answer, mark_sent, forget_answer};

	if (queries.io != NULL)
		return;
	zkl_mailbox_io_init();
	zkl_peer_queries_init(&queries, &zkl_mailbox, &query_io);
	zkl_peer_answers_init(&answers, &zkl_mailbox, &answer_io);
}

ZklQueryHandle *
zkl_query_start(const ZklQuestion *question, ZklCallback callback, void *argument)
{
	ZklQueryHandle *handle = palloc(sizeof(ZklQueryHandle));

	init_once();
	handle->callback = callback;
	handle->argument = argument;
	zkl_peer_queries_add(&queries, &handle->reader, question);
	zkl_peers_hurry();
	return handle;
}

void
zkl_query_cancel(ZklQueryHandle *handle)
{
	zkl_reader_leave(&handle->reader);
	pfree(handle);
}

bool
zkl_query_shares_answer(const ZklQueryHandle *handle, const ZklQueryHandle *other)
{
	return handle->reader.query == other->reader.query;
}

static void
receive(const ZklMessage *message)
{
	int64 now_us = zkl_now_us();

	if (message->question.topic != ZKL_ANSWER)
		zkl_peer_answers_receive(&answers, message, now_us);
	else if (zkl_peer_queries_receive(&queries, message, now_us))
		zkl_shared->reads_advanced_us = now_us;
}

int64
zkl_queries_work(int64 now_us)
{
	static uint64 connection;
	int64 wake_us = zkl_peers_work(now_us);

	init_once();
	zkl_mailbox_io_deliver(receive);
	if (!zkl_connection_is_ready() || connection != zkl_connection_number())
	{
		connection = zkl_connection_number();
		zkl_peer_queries_lose(&queries);
		zkl_peer_answers_lose(&answers);
	}
	wake_us = zkl_earlier(wake_us,
						  zkl_peer_queries_work(&queries, zkl_peers.state != ZKL_JOINING, now_us));
	wake_us = zkl_earlier(wake_us, zkl_peer_answers_work(&answers, now_us));
	wake_us = zkl_earlier(wake_us, zkl_mailbox_work(&zkl_mailbox, now_us));
	return zkl_earlier(wake_us, zkl_stale_messages_work(now_us));
}

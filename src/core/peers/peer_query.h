/*
 * peer_query.h
 *	  Decides when the peers are asked a question, who shares the answers, and when they are in.
 */
#ifndef ZKL_CORE_PEERS_PEER_QUERY_H
#define ZKL_CORE_PEERS_PEER_QUERY_H

#include "core/list.h"
#include "core/peers/mailbox.h"

#define ZKL_QUERIES_PER_LANE 8

/* After this long without a piece from anybody, the peers yet to answer count as silent. */
#define ZKL_SILENCE_US (800 * ZKL_MS)

/* They also count as silent once the query is this old, since other queries need its place. */
#define ZKL_LONGEST_QUERY_US (60 * ZKL_SECOND)

typedef enum ZklPartState
{
	ZKL_PART_UNASKED,
	ZKL_PART_AWAITED,
	ZKL_PART_WHOLE,
	ZKL_PART_SILENT
} ZklPartState;

/* One peer's answer to a query. */
typedef struct ZklPart
{
	ZklPeer peer;
	ZklPartState state;
	uint64_t answer_id;
	int len;
	void *storage; /* the caller's; NULL at first */
} ZklPart;

typedef struct ZklPeerQuery
{
	ZklLink link;	 /* in the in_flight list or the unused list */
	ZklLink readers; /* may become empty: the answers are on their way all the same */
	ZklQuestionCopy asked;
	ZklLane lane;
	uint64_t round;
	int64_t began_us;
	int64_t heard_us;
	bool is_lost; /* the connection was lost meanwhile */
	int part_count;
	ZklPart parts[ZKL_MAX_PEERS];
} ZklPeerQuery;

/* Somebody who wants a question answered. The caller owns it. */
typedef struct ZklReader
{
	ZklLink link;		 /* in the waiting readers, or in its query's */
	ZklPeerQuery *query; /* NULL while it waits for one */
	ZklQuestionCopy asked;
} ZklReader;

typedef struct ZklQueryIo
{
	void (*append)(ZklPart *part, ZklText piece);
	void (*clear)(ZklPart *part);

	/* Must make each reader leave. It may add new readers. The parts are cleared afterwards. */
	void (*finish)(ZklPeerQuery *query);
} ZklQueryIo;

typedef struct ZklPeerQueries
{
	const ZklQueryIo *io;
	ZklMailbox *mailbox;
	ZklLink waiting; /* readers, oldest first */
	ZklLink in_flight;
	ZklLink unused;
	int counts[ZKL_LANES]; /* of the queries in flight */
	int gathered_bytes[ZKL_LANES];
	ZklBudget budgets[ZKL_LANES];
	ZklPeerQuery pool[ZKL_LANES * ZKL_QUERIES_PER_LANE];
} ZklPeerQueries;

/* The caller must have zeroed the memory. */
extern void zkl_peer_queries_init(ZklPeerQueries *queries, ZklMailbox *mailbox,
								  const ZklQueryIo *io);

/* The reader gets the answers to a query that is sent after this call. */
extern void zkl_peer_queries_add(ZklPeerQueries *queries, ZklReader *reader,
								 const ZklQuestion *question);
extern void zkl_reader_leave(ZklReader *reader);

/* Takes a piece of an answer, which anybody may have written. Returns whether it was of use. */
extern bool zkl_peer_queries_receive(ZklPeerQueries *queries, const ZklMessage *message,
									 int64_t now_us);

/* The connection is lost: zkl_peer_queries_work will finish the queries in flight. */
extern void zkl_peer_queries_lose(ZklPeerQueries *queries);

/* Starts new queries only if the peers are known. Returns when it must be called again. */
extern int64_t zkl_peer_queries_work(ZklPeerQueries *queries, bool are_peers_known, int64_t now_us);

#endif

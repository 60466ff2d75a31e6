/*
 * peer_query.c
 *	  Keeps one peer query in flight for each question, however many readers ask it.
 *
 * A reader must see what happened before it asked, so it never joins a query in flight. It waits,
 * and the next query serves all who wait by then. Nothing is sent for a reader that has left
 * meanwhile.
 */
#include "core/peers/peer_query.h"
#include "core/check.h"

void
zkl_peer_queries_init(ZklPeerQueries *queries, ZklMailbox *mailbox, const ZklQueryIo *io)
{
	queries->io = io;
	queries->mailbox = mailbox;
	zkl_list_init(&queries->waiting);
	zkl_list_init(&queries->in_flight);
	zkl_list_init(&queries->unused);
	for (int i = 0; i < ZKL_LANES * ZKL_QUERIES_PER_LANE; i++)
	{
		zkl_list_init(&queries->pool[i].link);
		zkl_list_init(&queries->pool[i].readers);
		zkl_list_append(&queries->unused, &queries->pool[i].link);
	}
}

static ZklPeerQuery *
find_in_flight(const ZklPeerQueries *queries, const ZklQuestion *question)
{
	ZKL_EACH(ZklPeerQuery, query, &queries->in_flight)
	{
		if (zkl_question_equals(&query->asked.question, question))
			return query;
	}
	return NULL;
}

void
zkl_peer_queries_add(ZklPeerQueries *queries, ZklReader *reader, const ZklQuestion *question)
{
	zkl_question_copy(&reader->asked, question);
	zkl_list_init(&reader->link);
	reader->query = ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_FRESH) ? NULL : find_in_flight(queries, question);
	zkl_list_append(reader->query != NULL ? &reader->query->readers : &queries->waiting,
					&reader->link);
}

void
zkl_reader_leave(ZklReader *reader)
{
	zkl_list_remove(&reader->link);
	reader->query = NULL;
}

static void
clear_part(ZklPeerQueries *queries, const ZklPeerQuery *query, ZklPart *part)
{
	queries->gathered_bytes[query->lane] -= part->len;
	part->len = 0;
	queries->io->clear(part);
}

static void
give_up_on(ZklPeerQueries *queries, const ZklPeerQuery *query, ZklPart *part)
{
	clear_part(queries, query, part);
	part->state = ZKL_PART_SILENT;
}

/*
 * Gives up on the lane's longest answer, so that one peer's endless answer costs the other peers
 * nothing.
 */
static void
drop_longest(ZklPeerQueries *queries, ZklPeerQuery *owner, ZklPart *longest)
{
	ZKL_EACH(ZklPeerQuery, query, &queries->in_flight)
	{
		for (int i = 0; i < query->part_count && query->lane == owner->lane; i++)
		{
			if (query->parts[i].len > longest->len)
			{
				longest = &query->parts[i];
				owner = query;
			}
		}
	}
	give_up_on(queries, owner, longest);
}

/*
 * A peer that loses its connection may read a question again, and answer anew. Pieces belong
 * together if they have the same id. Release 1.0 gives none, so its first piece always starts over.
 */
static bool
take_piece(ZklPeerQueries *queries, ZklPeerQuery *query, ZklPart *part, const ZklMessage *message)
{
	uint64_t id = ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_ONE_ANSWER) ? message->answer_id : 1;
	int *gathered = &queries->gathered_bytes[query->lane];

	if (message->offset == 0 && (id > part->answer_id || id == 0))
	{
		clear_part(queries, query, part);
		part->answer_id = id;
	}
	if (id < part->answer_id || (id == part->answer_id && message->offset < (uint64_t) part->len))
		return false;
	if (id != part->answer_id || message->offset != (uint64_t) part->len || message->piece.len == 0)
		give_up_on(queries, query, part);
	while (part->state == ZKL_PART_AWAITED && ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_GATHER) &&
		   message->piece.len > zkl_lane_limits[query->lane].gathered_bytes - *gathered)
		drop_longest(queries, query, part);
	if (part->state != ZKL_PART_AWAITED)
		return false;
	queries->io->append(part, message->piece);
	part->len += message->piece.len;
	*gathered += message->piece.len;
	if ((uint64_t) part->len >= message->total)
		part->state = ZKL_PART_WHOLE;
	return true;
}

bool
zkl_peer_queries_receive(ZklPeerQueries *queries, const ZklMessage *message, int64_t now_us)
{
	ZKL_EACH(ZklPeerQuery, query, &queries->in_flight)
	{
		for (int i = 0; i < query->part_count && query->round == message->round; i++)
		{
			ZklPart *part = &query->parts[i];

			if (part->peer.session != message->from || part->state != ZKL_PART_AWAITED ||
				!take_piece(queries, query, part, message))
				continue;
			if (part->state == ZKL_PART_AWAITED)
				query->heard_us = now_us;
			return true;
		}
	}
	return false;
}

void
zkl_peer_queries_lose(ZklPeerQueries *queries)
{
	ZKL_EACH(ZklPeerQuery, query, &queries->in_flight)
	{
		query->is_lost = true;
	}
}

static void
start(ZklPeerQueries *queries, const ZklQuestion *question, int64_t now_us)
{
	ZklPeerQuery *query = (ZklPeerQuery *) queries->unused.next;
	ZklMailbox *mailbox = queries->mailbox;

	zkl_list_append(&queries->in_flight, &query->link);
	zkl_question_copy(&query->asked, question);
	query->lane = zkl_lane_of(question->topic);
	query->round = zkl_mailbox_next_serial(mailbox, now_us);
	query->began_us = query->heard_us = now_us;
	query->is_lost = false;
	query->part_count = 0;
	for (int i = 0; i < mailbox->peer_count; i++)
		if (question->session == 0 || question->session == mailbox->peers[i].peer.session)
			query->parts[query->part_count++] = (ZklPart){.peer = mailbox->peers[i].peer};
	queries->counts[query->lane]++;
	zkl_budget_spend(&queries->budgets[query->lane], query->lane, query->part_count,
					 question->root.len + question->name.len + question->asker.len, now_us);
}

/* Returns when a budget will allow more. */
static int64_t
serve_waiting(ZklPeerQueries *queries, int64_t now_us)
{
	uint64_t last_round = queries->mailbox->serial;
	int64_t wake_us = ZKL_NEVER;

	ZKL_EACH(ZklReader, reader, &queries->waiting)
	{
		const ZklQuestion *question = &reader->asked.question;
		ZklLane lane = zkl_lane_of(question->topic);
		int64_t allowed_us = zkl_budget_allows_at(&queries->budgets[lane]);
		ZklPeerQuery *query =
			ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_SHARE) ? find_in_flight(queries, question) : NULL;

		if (query == NULL && allowed_us > now_us)
			wake_us = zkl_earlier(wake_us, allowed_us);
		else if (query == NULL && queries->counts[lane] < ZKL_QUERIES_PER_LANE)
		{
			start(queries, question, now_us);
			query = (ZklPeerQuery *) queries->in_flight.prev;
		}

		/* Only a query that was started in this pass is still unsent. */
		if (query != NULL && query->round > last_round)
		{
			reader->query = query;
			zkl_list_append(&query->readers, &reader->link);
		}
	}
	return wake_us;
}

/* Posts the question wherever there is room for it by now. Returns whether an answer is missing. */
static bool
ask_peers(ZklPeerQueries *queries, ZklPeerQuery *query, int64_t now_us)
{
	ZklMessage message = {.question = query->asked.question, .round = query->round};
	bool is_missing = false;

	for (ZklPart *part = query->parts; part < query->parts + query->part_count; part++)
	{
		ZklAddressee *addressee;

		if (part->state == ZKL_PART_WHOLE || part->state == ZKL_PART_SILENT)
			continue;
		addressee = zkl_mailbox_find_addressee(queries->mailbox, part->peer.session);
		is_missing |= addressee != NULL;
		if (addressee != NULL && part->state == ZKL_PART_UNASKED &&
			zkl_mailbox_has_room(queries->mailbox, addressee, query->lane))
		{
			part->state = ZKL_PART_AWAITED;
			zkl_mailbox_post(queries->mailbox, addressee, message, now_us);
		}
	}
	return is_missing;
}

static void
finish(ZklPeerQueries *queries, ZklPeerQuery *query)
{
	zkl_list_append(&queries->unused, &query->link);
	queries->counts[query->lane]--;
	if (!zkl_list_is_empty(&query->readers))
		queries->io->finish(query);
	ZKL_CHECK(zkl_list_is_empty(&query->readers));
	for (int i = 0; i < query->part_count; i++)
		clear_part(queries, query, &query->parts[i]);
}

int64_t
zkl_peer_queries_work(ZklPeerQueries *queries, bool are_peers_known, int64_t now_us)
{
	int64_t wake_us = are_peers_known ? serve_waiting(queries, now_us) : ZKL_NEVER;

	ZKL_EACH(ZklPeerQuery, query, &queries->in_flight)
	{
		int64_t deadline_us =
			zkl_earlier(query->heard_us + ZKL_SILENCE_US, query->began_us + ZKL_LONGEST_QUERY_US);

		if (!query->is_lost && now_us < deadline_us && ask_peers(queries, query, now_us))
		{
			wake_us = zkl_earlier(wake_us, deadline_us);
			continue;
		}
		finish(queries, query);
		if (!zkl_list_is_empty(&queries->waiting))
			wake_us = now_us;
	}
	return wake_us;
}

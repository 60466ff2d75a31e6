/*
 * peer_answer.c
 *	  Lets the answers of a lane take turns, a piece each, as far as its budget allows.
 *
 * Nothing here relies on restraint by the asker: release 1.0 sends a question for every reader,
 * even a cancelled one. An answer is written only as it is sent, so a waiting answer takes little
 * memory.
 */
#include "core/peers/peer_answer.h"

/* Writing a piece may walk the whole lock table, and grants wait meanwhile. */
#define PIECES_AT_ONCE 4

/* An asker that has had no piece for this long has given up. */
#define ABANDONED_US (3 * ZKL_SILENCE_US)

void
zkl_peer_answers_init(ZklPeerAnswers *answers, ZklMailbox *mailbox, const ZklAnswerIo *io)
{
	answers->io = io;
	answers->mailbox = mailbox;
	zkl_list_init(&answers->unused);
	for (int lane = 0; lane < ZKL_LANES; lane++)
		zkl_list_init(&answers->lanes[lane]);
}

static void
drop(ZklPeerAnswers *answers, ZklPeerAnswer *answer)
{
	answers->unsent_bytes -= answer->unsent_bytes;
	answers->io->forget(answer);
	zkl_list_append(&answers->unused, &answer->link);
}

static ZklPeerAnswer *
older(ZklPeerAnswer *a, ZklPeerAnswer *b)
{
	return a != NULL && a->id < b->id ? a : b;
}

/*
 * Drops an older answer if a limit is reached, preferably one to the same asker. Returns false for
 * a repeated question.
 */
static bool
make_room(ZklPeerAnswers *answers, const ZklLink *lane, const ZklMessage *message)
{
	ZklPeerAnswer *oldest = NULL;
	ZklPeerAnswer *askers_oldest = NULL;
	ZklPeerAnswer *topics_oldest = NULL;
	int in_lane = 0;
	int of_topic = 0;

	ZKL_EACH(ZklPeerAnswer, answer, lane)
	{
		in_lane++;
		oldest = older(oldest, answer);
		if (answer->asker != message->from)
			continue;
		if (answer->round == message->round)
			return false;
		askers_oldest = older(askers_oldest, answer);
		if (answer->asked.question.topic != message->question.topic)
			continue;
		of_topic++;
		topics_oldest = older(topics_oldest, answer);
	}
	if (of_topic >= ZKL_ANSWERS_PER_TOPIC && ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_NEWEST))
		drop(answers, topics_oldest);
	else if (in_lane >= ZKL_ANSWERS_PER_LANE)
		drop(answers, askers_oldest != NULL ? askers_oldest : oldest);
	return true;
}

void
zkl_peer_answers_receive(ZklPeerAnswers *answers, const ZklMessage *message, int64_t now_us)
{
	ZklLink *lane = &answers->lanes[zkl_lane_of(message->question.topic)];
	ZklPeerAnswer *answer;

	if (zkl_mailbox_find_addressee(answers->mailbox, message->from) == NULL ||
		!make_room(answers, lane, message))
		return;
	if (zkl_list_is_empty(&answers->unused))
		answer = &answers->pool[answers->touched++];
	else
	{
		answer = (ZklPeerAnswer *) answers->unused.prev;
		zkl_list_remove(&answer->link);
	}
	*answer = (ZklPeerAnswer){.asker = message->from,
							  .round = message->round,
							  .id = zkl_mailbox_next_serial(answers->mailbox, now_us),
							  .asked_us = now_us,
							  .served_us = now_us};
	zkl_question_copy(&answer->asked, &message->question);
	zkl_list_init(&answer->link);
	zkl_list_append(lane, &answer->link);
}

void
zkl_peer_answers_lose(ZklPeerAnswers *answers)
{
	for (int lane = 0; lane < ZKL_LANES; lane++)
	{
		ZKL_EACH(ZklPeerAnswer, answer, &answers->lanes[lane])
		{
			drop(answers, answer);
		}
	}
}

/* Returns the length of the piece. */
static int
post_piece(ZklPeerAnswers *answers, ZklPeerAnswer *answer, ZklAddressee *addressee, int most,
		   int64_t now_us)
{
	ZklText unsent = answers->io->write(answer, most);
	int len = unsent.len < most ? unsent.len : most;

	zkl_mailbox_post(answers->mailbox, addressee,
					 (ZklMessage){.question.topic = ZKL_ANSWER,
								  .round = answer->round,
								  .answer_id = answer->id,
								  .offset = answer->sent_bytes,
								  .total = (uint64_t) answer->sent_bytes + unsent.len,
								  .piece = {unsent.bytes, len}},
					 now_us);
	answers->unsent_bytes += unsent.len - len - answer->unsent_bytes;
	answer->unsent_bytes = unsent.len - len;
	answer->sent_bytes += len;
	if (answer->unsent_bytes == 0 || answers->unsent_bytes > ZKL_UNSENT_BYTES)
		drop(answers, answer);
	else
		answers->io->mark_sent(answer, len);
	return len;
}

/*
 * Posts a piece of the first answer that may have one. Returns when to look again, which is now if
 * a piece was posted. A keep-alive costs neither budget nor the answer's turn.
 */
static int64_t
serve_lane(ZklPeerAnswers *answers, ZklLane lane, int64_t now_us)
{
	ZklMailbox *mailbox = answers->mailbox;
	ZklBudget *budget = &answers->budgets[lane];
	int64_t turn_us =
		mailbox->posting_bytes < ZKL_PIECE_BYTES ? zkl_budget_allows_at(budget) : ZKL_NEVER;
	int64_t wake_us = ZKL_NEVER;

	ZKL_EACH(ZklPeerAnswer, answer, &answers->lanes[lane])
	{
		ZklAddressee *addressee = zkl_mailbox_find_addressee(mailbox, answer->asker);
		int64_t ends_us =
			zkl_earlier(answer->served_us + ABANDONED_US, answer->asked_us + ZKL_LONGEST_QUERY_US);
		int64_t due_us = ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_KEEP_ALIVE)
							 ? zkl_earlier(turn_us, answer->served_us + ZKL_KEEP_ALIVE_US)
							 : turn_us;

		if (addressee == NULL || ends_us <= now_us)
			drop(answers, answer);
		else if (!zkl_mailbox_has_room(mailbox, addressee, lane))
			wake_us = zkl_earlier(wake_us, ends_us);
		else if (due_us > now_us)
			wake_us = zkl_earlier(wake_us, due_us);
		else
		{
			answer->served_us = now_us;
			if (turn_us > now_us)
				post_piece(answers, answer, addressee, ZKL_KEEP_ALIVE_BYTES, now_us);
			else
			{
				zkl_list_append(&answers->lanes[lane], &answer->link);
				zkl_budget_spend(budget, lane, 1,
								 post_piece(answers, answer, addressee, ZKL_PIECE_BYTES, now_us),
								 now_us);
			}
			return now_us;
		}
	}
	return wake_us;
}

int64_t
zkl_peer_answers_work(ZklPeerAnswers *answers, int64_t now_us)
{
	int64_t wake_us = ZKL_NEVER;

	for (int lane = 0; lane < ZKL_LANES; lane++)
	{
		int64_t due_us = now_us;

		for (int i = 0; i < PIECES_AT_ONCE && due_us <= now_us; i++)
			due_us = serve_lane(answers, lane, now_us);
		wake_us = zkl_earlier(wake_us, due_us);
	}
	return wake_us;
}

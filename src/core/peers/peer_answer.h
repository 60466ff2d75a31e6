/*
 * peer_answer.h
 *	  Decides which of the peers' questions are answered, and when each piece goes out.
 */
#ifndef ZKL_CORE_PEERS_PEER_ANSWER_H
#define ZKL_CORE_PEERS_PEER_ANSWER_H

#include "core/peers/peer_query.h"

/* Far below ZooKeeper's limit, and short enough for grants to get in between. */
#define ZKL_PIECE_BYTES (128 * 1024)

/*
 * An answer that is held back still sends this many bytes this often, so that the asker does not
 * take this instance for silent.
 */
#define ZKL_KEEP_ALIVE_BYTES 256
#define ZKL_KEEP_ALIVE_US (300 * ZKL_MS)

#define ZKL_ANSWERS_PER_TOPIC ZKL_QUERIES_PER_LANE /* for one asker */
#define ZKL_ANSWERS_PER_LANE (ZKL_MAX_PEERS < 256 ? 4 * ZKL_MAX_PEERS : 256)

/* The limit, over all answers, on bytes that are written but not yet posted. */
#define ZKL_UNSENT_BYTES 8000000

typedef struct ZklPeerAnswer
{
	ZklLink link; /* in its lane's answers, or in the unused ones */
	uint64_t asker;
	uint64_t round;
	uint64_t id;
	int64_t asked_us;
	int64_t served_us; /* when its last piece was posted, or else when it was asked */
	int sent_bytes;
	int unsent_bytes;
	void *storage; /* the caller's; NULL at first */
	ZklQuestionCopy asked;
} ZklPeerAnswer;

typedef struct ZklAnswerIo
{
	/* Writes until more than "bytes" are unsent, or the answer ends. Returns all that is unsent. */
	ZklText (*write)(ZklPeerAnswer *answer, int bytes);
	void (*mark_sent)(ZklPeerAnswer *answer, int bytes);
	void (*forget)(ZklPeerAnswer *answer);
} ZklAnswerIo;

typedef struct ZklPeerAnswers
{
	const ZklAnswerIo *io;
	ZklMailbox *mailbox;
	ZklLink lanes[ZKL_LANES]; /* each in the order of its turns */
	ZklBudget budgets[ZKL_LANES];
	int unsent_bytes;
	ZklLink unused;
	int touched; /* how many entries of the pool have ever been used */
	ZklPeerAnswer pool[ZKL_LANES * ZKL_ANSWERS_PER_LANE];
} ZklPeerAnswers;

/* The caller must have zeroed the memory. */
extern void zkl_peer_answers_init(ZklPeerAnswers *answers, ZklMailbox *mailbox,
								  const ZklAnswerIo *io);

/* Takes a question, which anybody may have written. */
extern void zkl_peer_answers_receive(ZklPeerAnswers *answers, const ZklMessage *message,
									 int64_t now_us);

/* Drops all answers after a lost connection: a piece may be lost, which makes the rest useless. */
extern void zkl_peer_answers_lose(ZklPeerAnswers *answers);

/* Returns when it must be called again, unless the mailbox gets a report first. */
extern int64_t zkl_peer_answers_work(ZklPeerAnswers *answers, int64_t now_us);

#endif

/*
 * message.h
 *	  The znodes by which instances find each other, and ask and answer questions.
 */
#ifndef ZKL_CORE_PEERS_MESSAGE_H
#define ZKL_CORE_PEERS_MESSAGE_H

#include "core/format/frame.h"
#include "core/format/name.h"
#include "core/format/node.h"

#define ZKL_PEER_NODE_SIZE (17 + 3 * ZKL_INSTANCE_NAME_SIZE)
#define ZKL_MESSAGE_NODE_SIZE (3 * 17)

typedef struct ZklPeer
{
	uint64_t session;
	char name[ZKL_INSTANCE_NAME_SIZE];
} ZklPeer;

extern void zkl_peer_format(const ZklPeer *peer, char *node);
extern bool zkl_peer_parse(const char *node, ZklPeer *peer);

/* One sender's messages to one addressee are read in the order of their serials. */
typedef struct ZklMessageName
{
	uint64_t to;
	uint64_t from;
	uint64_t serial;
} ZklMessageName;

extern void zkl_message_format_node(const ZklMessageName *name, char *node);
extern bool zkl_message_parse_node(const char *node, ZklMessageName *name);

/* Each question is answered with a snapshot. An unknown topic is answered like ZKL_ASK_COUNTERS. */
typedef enum ZklTopic
{
	ZKL_ASK_COUNTERS = 'c',
	ZKL_ASK_ALL = 'a',
	ZKL_ASK_LOCK = 'l',
	ZKL_ASK_WAITS = 'w',	 /* all waits, PostgreSQL's too, and the holds that they may concern */
	ZKL_ASK_TO_DETECT = 'd', /* a deadlock seems to have its victim on that instance */
	ZKL_ASK_TO_TERMINATE = 'e', /* terminate a holder; the answer lists it if it was signalled */
	ZKL_ANSWER = '='
} ZklTopic;

typedef struct ZklQuestion
{
	ZklTopic topic;
	uint64_t session; /* the instance that is asked; 0 for all */
	uint64_t request; /* for ZKL_ASK_TO_TERMINATE: the request to end */
	ZklText root;
	ZklText name;
	ZklText asker;	  /* who wants that request ended, for the log */
	uint64_t awaited; /* from release 1.0: the bits of the locks whose holders it wants named */
} ZklQuestion;

/* A question with its own copy of the texts. It points into itself, so it must not be moved. */
typedef struct ZklQuestionCopy
{
	ZklQuestion question;
	char texts[ZKL_ROOT_MAX + ZKL_NAME_MAX + ZKL_ASKER_MAX];
} ZklQuestionCopy;

extern void zkl_question_copy(ZklQuestionCopy *copy, const ZklQuestion *question);
extern bool zkl_question_equals(const ZklQuestion *a, const ZklQuestion *b);

static inline uint64_t
zkl_question_lock_bit(const ZklKey *key)
{
	return (uint64_t) 1 << key->hash % 64;
}

/* A question, or one piece of an answer. */
typedef struct ZklMessage
{
	ZklQuestion question;
	uint64_t from;
	uint64_t round;		/* identifies the asker's peer query */
	uint64_t answer_id; /* rises from one answer of a sender to its next; 0 from release 1.0 */
	uint64_t offset;
	uint64_t total; /* the answer's length as known so far; only the last piece reaches it */
	ZklText piece;
} ZklMessage;

extern int zkl_message_bound(const ZklMessage *message);
extern int zkl_message_write(const ZklMessage *message, char *out);

/* False for garbage, and for another version. The message points into the data. */
extern bool zkl_message_read(ZklText data, ZklMessage *message);

#endif

/*
 * message.c
 *	  Formats and parses peers and messages. This is a stored format.
 *
 * A peer is named <session>-<instance>, a message <to>-<from>-<serial>, with numbers as 16 hex
 * digits. A message's data is one frame, whose tag is the version of this format.
 */
#include <inttypes.h>
#include <stdio.h>

#include "core/check.h"
#include "core/peers/message.h"

#define VERSION '1'
#define SESSION_DIGITS 16

static bool
parse_number(const char *text, char end, uint64_t *number)
{
	*number = 0;
	for (int i = 0; i < SESSION_DIGITS; i++)
	{
		bool is_digit = text[i] >= '0' && text[i] <= '9';

		if (!is_digit && (text[i] < 'a' || text[i] > 'f'))
			return false;
		*number = *number << 4 | (uint64_t) (is_digit ? text[i] - '0' : text[i] - 'a' + 10);
	}
	return text[SESSION_DIGITS] == end;
}

static bool
parse_session(const char *node, uint64_t *session)
{
	return parse_number(node, '-', session) && *session != 0;
}

void
zkl_peer_format(const ZklPeer *peer, char *node)
{
	int len = snprintf(node, ZKL_PEER_NODE_SIZE, "%016" PRIx64 "-", peer->session);

	zkl_name_encode(peer->name, (int) strlen(peer->name), node + len);
}

bool
zkl_peer_parse(const char *node, ZklPeer *peer)
{
	char path[ZKL_PEER_NODE_SIZE];
	ZklKey key;
	int len;

	if (strlen(node) >= sizeof(path) || !parse_session(node, &peer->session))
		return false;
	len = snprintf(path, sizeof(path), "/%s", node + SESSION_DIGITS + 1);
	if (!zkl_key_from_directory(&key, path, len))
		return false;
	zkl_text_to_ascii((ZklText){zkl_key_name(&key), key.name_len}, peer->name, sizeof(peer->name));
	zkl_peer_format(peer, path);
	return strcmp(path, node) == 0;
}

void
zkl_message_format_node(const ZklMessageName *name, char *node)
{
	snprintf(node, ZKL_MESSAGE_NODE_SIZE, "%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64, name->to,
			 name->from, name->serial);
}

bool
zkl_message_parse_node(const char *node, ZklMessageName *name)
{
	return parse_session(node, &name->to) &&
		   parse_number(node + SESSION_DIGITS + 1, '-', &name->from) &&
		   parse_number(node + 2 * (SESSION_DIGITS + 1), '\0', &name->serial);
}

static ZklText
copy_text(ZklText text, char *to, int most)
{
	ZKL_CHECK(text.len <= most);
	if (text.len > 0)
		memcpy(to, text.bytes, text.len);
	return (ZklText){to, text.len};
}

void
zkl_question_copy(ZklQuestionCopy *copy, const ZklQuestion *question)
{
	copy->question = *question;
	copy->question.root = copy_text(question->root, copy->texts, ZKL_ROOT_MAX);
	copy->question.name = copy_text(question->name, copy->texts + ZKL_ROOT_MAX, ZKL_NAME_MAX);
	copy->question.asker =
		copy_text(question->asker, copy->texts + ZKL_ROOT_MAX + ZKL_NAME_MAX, ZKL_ASKER_MAX);
}

bool
zkl_question_equals(const ZklQuestion *a, const ZklQuestion *b)
{
	return a->topic == b->topic && a->session == b->session && a->request == b->request &&
		   a->awaited == b->awaited && zkl_text_compare(a->root, b->root) == 0 &&
		   zkl_text_compare(a->name, b->name) == 0 && zkl_text_compare(a->asker, b->asker) == 0;
}

static ZklFrame
frame_of(const ZklMessage *message)
{
	const ZklQuestion *question = &message->question;

	return (ZklFrame){VERSION,
					  {question->topic, message->from, message->round, message->offset,
					   message->total, question->session, question->request, question->awaited,
					   message->answer_id},
					  {message->piece, question->root, question->name, question->asker}};
}

int
zkl_message_bound(const ZklMessage *message)
{
	ZklFrame frame = frame_of(message);

	return zkl_frame_bound(&frame);
}

int
zkl_message_write(const ZklMessage *message, char *out)
{
	ZklFrame frame = frame_of(message);

	return zkl_frame_write(&frame, out);
}

bool
zkl_message_read(ZklText data, ZklMessage *message)
{
	ZklFrame frame;

	if (!zkl_frame_read(&data, &frame) || frame.tag != VERSION || frame.numbers[0] > '~')
		return false;
	*message = (ZklMessage){.question = {.topic = (ZklTopic) frame.numbers[0],
										 .session = frame.numbers[5],
										 .request = frame.numbers[6],
										 .awaited = frame.numbers[7],
										 .root = frame.texts[1],
										 .name = frame.texts[2],
										 .asker = frame.texts[3]},
							.from = frame.numbers[1],
							.round = frame.numbers[2],
							.answer_id = frame.numbers[8],
							.offset = frame.numbers[3],
							.total = frame.numbers[4],
							.piece = frame.texts[0]};
	return message->question.root.len <= ZKL_ROOT_MAX &&
		   message->question.name.len <= ZKL_NAME_MAX &&
		   message->question.asker.len <= ZKL_ASKER_MAX;
}

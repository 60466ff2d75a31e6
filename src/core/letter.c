/*
 * letter.c
 *	  Formats and parses members and letters. This is a stored format.
 *
 * A member is named <session>-<instance>, a letter <to>-<from>-<serial>, with numbers as 16 hex
 * digits. A letter's data is one frame, whose tag is the version of this format.
 */
#include <inttypes.h>
#include <stdio.h>

#include "core/check.h"
#include "core/letter.h"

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
zkl_member_format(const ZklMember *member, char *node)
{
	int len = snprintf(node, ZKL_MEMBER_NODE_SIZE, "%016" PRIx64 "-", member->session);

	zkl_name_encode(member->name, (int) strlen(member->name), node + len);
}

bool
zkl_member_parse(const char *node, ZklMember *member)
{
	char path[ZKL_MEMBER_NODE_SIZE];
	ZklKey key;
	int len;

	if (strlen(node) >= sizeof(path) || !parse_session(node, &member->session))
		return false;
	len = snprintf(path, sizeof(path), "/%s", node + SESSION_DIGITS + 1);
	if (!zkl_key_from_directory(&key, path, len))
		return false;
	zkl_text_to_ascii((ZklText){zkl_key_name(&key), key.name_len}, member->name,
					  sizeof(member->name));
	zkl_member_format(member, path);
	return strcmp(path, node) == 0;
}

void
zkl_letter_format_node(const ZklMessageName *name, char *node)
{
	snprintf(node, ZKL_LETTER_NODE_SIZE, "%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64, name->to,
			 name->from, name->serial);
}

bool
zkl_letter_parse_node(const char *node, ZklMessageName *name)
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
frame_of(const ZklLetter *letter)
{
	const ZklQuestion *question = &letter->question;

	return (ZklFrame){VERSION,
					  {question->topic, letter->from, letter->round, letter->offset, letter->total,
					   question->session, question->request, question->awaited, letter->answer_id},
					  {letter->piece, question->root, question->name, question->asker}};
}

int
zkl_letter_bound(const ZklLetter *letter)
{
	ZklFrame frame = frame_of(letter);

	return zkl_frame_bound(&frame);
}

int
zkl_letter_write(const ZklLetter *letter, char *out)
{
	ZklFrame frame = frame_of(letter);

	return zkl_frame_write(&frame, out);
}

bool
zkl_letter_read(ZklText data, ZklLetter *letter)
{
	ZklFrame frame;

	if (!zkl_frame_read(&data, &frame) || frame.tag != VERSION || frame.numbers[0] > '~')
		return false;
	*letter = (ZklLetter){.question = {.topic = (ZklTopic) frame.numbers[0],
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
	return letter->question.root.len <= ZKL_ROOT_MAX && letter->question.name.len <= ZKL_NAME_MAX &&
		   letter->question.asker.len <= ZKL_ASKER_MAX;
}

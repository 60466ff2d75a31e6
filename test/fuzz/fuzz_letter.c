/*
 * fuzz_letter.c
 *	  Reads the input as a member's or a letter's name, as a letter, and as snapshots to search for
 *deadlocks.
 */
#include "core/deadlock.h"
#include "core/letter.h"
#include "fuzz.h"

/* A seed cannot hold a zero byte, so the input's 0xFE stands for one too. */
#define Z "\xFE"
#define LOCK(name) "L" Z "\x02\x02/r\x01" name
#define BACKEND(pid) "B\x01" pid Z
#define ENTRY(id, flags) "R\x06" id id id Z "\x01" flags Z

const char *const fuzz_seeds[] = {"0100000a3c2e0001-db%2F1",
								  "0100000a3c2e0001-0100000a3c2e0002-00000000000000ff",
								  "1\x03=\x01\x02\x01\x03xyz",
								  "I\x02\x01\x01" Z LOCK("x") BACKEND("\x01") ENTRY("\x01", "\x01")
									  BACKEND("\x02") ENTRY("\x02", "\x02") "H\x03\x01\x02\x05" Z,
								  NULL};

static void
check_member(const char *node)
{
	char *again = fuzz_alloc(ZKL_MEMBER_NODE_SIZE);
	ZklMember member;

	if (!zkl_member_parse(node, &member))
		return;
	zkl_member_format(&member, again);
	ZKL_CHECK(strcmp(again, node) == 0 && fuzz_is_legal_element(again, (int) strlen(again)));
}

static void
check_letter_name(const char *node)
{
	char *again = fuzz_alloc(ZKL_LETTER_NODE_SIZE);
	ZklMessageName name;

	if (!zkl_letter_parse_node(node, &name))
		return;
	zkl_letter_format_node(&name, again);
	ZKL_CHECK(strcmp(again, node) == 0);
}

static void
check_letter(ZklText data)
{
	ZklLetter letter;
	ZklLetter again;
	ZklQuestionCopy copy;
	char *written;

	if (!zkl_letter_read(data, &letter))
		return;
	written = fuzz_alloc(zkl_letter_bound(&letter));
	ZKL_CHECK(zkl_letter_read((ZklText){written, zkl_letter_write(&letter, written)}, &again));
	ZKL_CHECK(again.round == letter.round && zkl_text_compare(again.piece, letter.piece) == 0);
	zkl_question_copy(&copy, &letter.question);
	ZKL_CHECK(zkl_question_equals(&copy.question, &again.question));
}

static void
check_survey(ZklText data)
{
	ZklSurvey survey;
	ZklWaitGraph graph;

	zkl_survey_read(&survey, data, fuzz_alloc(zkl_survey_size(data)));
	ZKL_CHECK(!zkl_survey_is_snapshot(data, 1) || survey.instance_count == 1);
	zkl_survey_sort(&survey);
	zkl_deadlock_init(&graph, &survey, fuzz_alloc(zkl_deadlock_size(&survey)));
	while (zkl_deadlock_next(&graph))
		ZKL_CHECK(graph.cycle_len >= 2 && graph.cycle[0]->entry->sleeps);
}

void
fuzz_one(const char *data, int len)
{
	char *bytes = fuzz_alloc(len);

	for (int i = 0; i < len; i++)
		bytes[i] = data[i] == Z[0] ? '\0' : data[i];
	check_member(fuzz_string(data, len));
	check_letter_name(fuzz_string(data, len));
	check_letter((ZklText){bytes, len});
	check_survey((ZklText){bytes, len});
}

/*
 * fuzz_position.c
 *	  Reads the input as the name and as the data of a position znode, and writes both back.
 */
#include "core/replication/position.h"
#include "fuzz.h"

/* A seed is a string, so its frames have a text, and no zero. */
#define HEAD "P\006\x81\x82\003\002\x90\001\001\005\006\001\007db:5432"
#define SLOT "S\004\x83\001\011\010\007\001\001x"

const char *const fuzz_seeds[] = {"position-0123456789abcdef",
								  "position-ffffffffffffffff",
								  HEAD SLOT,
								  HEAD TEN(SLOT SLOT SLOT SLOT SLOT SLOT SLOT),
								  "P\001\001\001\x64" TEN("0123456789"),
								  NULL};

static void
check_name(const char *name)
{
	const char *digits = strncmp(name, "position-", 9) == 0 ? name + 9 : "";
	bool is_legal = strlen(digits) == 16 && strspn(digits, "0123456789abcdef") == 16 &&
					strspn(digits, "0") < 16;
	uint64_t session = zkl_position_parse_node(name);
	char *again = fuzz_alloc(ZKL_POSITION_NODE_SIZE);

	ZKL_CHECK((session != 0) == is_legal);
	zkl_position_format_node(session, again);
	ZKL_CHECK(session == 0 || strcmp(again, name) == 0);
}

static void
check_round_trip(const ZklPosition *position)
{
	char *data = fuzz_alloc(ZKL_POSITION_DATA_SIZE);
	ZklPosition *again = fuzz_alloc(sizeof(ZklPosition));

	zkl_position_read((ZklText){data, zkl_position_write(position, data)}, again);
	ZKL_CHECK(again->system == position->system && again->timeline == position->timeline);
	ZKL_CHECK(again->committed == position->committed);
	ZKL_CHECK(again->parent_timeline == position->parent_timeline);
	ZKL_CHECK(again->forked_at == position->forked_at);
	ZKL_CHECK(again->standbys_have == position->standbys_have);
	ZKL_CHECK(strcmp(again->instance, position->instance) == 0);
	ZKL_CHECK(again->slot_count == position->slot_count);
	for (int i = 0; i < position->slot_count; i++)
	{
		const ZklSlotProgress *a = &position->slots[i];
		const ZklSlotProgress *b = &again->slots[i];

		ZKL_CHECK(a->slot == b->slot && a->applied == b->applied && a->durable == b->durable &&
				  a->reported_at == b->reported_at);
	}
}

/* A slot that finds no room is still found, and never seems further on than it is. */
static void
check_overflow(ZklText data, const ZklPosition *position)
{
	ZklFrame frame;

	for (int count = 0; zkl_frame_read(&data, &frame); count += frame.tag == 'S')
	{
		if (frame.tag != 'S')
			continue;
		ZKL_CHECK(zkl_position_find_slot(position, frame.numbers[0]) != NULL);
		ZKL_CHECK(count < ZKL_POSITION_SLOTS - 1 ||
				  position->slots[ZKL_POSITION_SLOTS - 1].durable <= frame.numbers[2]);
	}
}

void
fuzz_one(const char *data, int len)
{
	ZklPosition *position = fuzz_alloc(sizeof(ZklPosition));

	check_name(fuzz_string(data, len));
	zkl_position_read((ZklText){data, len}, position);
	for (const char *each = position->instance; *each != '\0'; each++)
		ZKL_CHECK(*each >= ' ' && *each <= '~');
	check_round_trip(position);
	check_overflow((ZklText){data, len}, position);
}

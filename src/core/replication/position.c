/*
 * position.c
 *	  Writes and reads the name and the data of a position znode.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/replication/position.h"

#define NODE_PREFIX "position-"
#define TAG_POSITION 'P'
#define TAG_SLOT 'S'

/* FNV-1a, since the hash is stored and must not depend on the machine. */
#define HASH_BASIS UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

void
zkl_position_format_node(uint64_t session, char *node)
{
	snprintf(node, ZKL_POSITION_NODE_SIZE, NODE_PREFIX "%016" PRIx64, session);
}

uint64_t
zkl_position_parse_node(const char *node)
{
	char canonical[ZKL_POSITION_NODE_SIZE];
	uint64_t session;

	if (strncmp(node, NODE_PREFIX, strlen(NODE_PREFIX)) != 0)
		return 0;
	session = strtoull(node + strlen(NODE_PREFIX), NULL, 16);
	zkl_position_format_node(session, canonical);
	return strcmp(canonical, node) == 0 ? session : 0;
}

int
zkl_position_write(const ZklPosition *position, char *data)
{
	ZklFrame head = {TAG_POSITION,
					 {position->system, position->timeline, position->committed,
					  position->parent_timeline, position->forked_at, position->standbys_have},
					 {zkl_text(position->instance)}};
	int len = zkl_frame_write(&head, data);

	for (int i = 0; i < position->slot_count; i++)
	{
		const ZklSlotProgress *each = &position->slots[i];
		ZklFrame frame = {.tag = TAG_SLOT,
						  .numbers = {each->slot, each->applied, each->durable, each->reported_at}};

		len += zkl_frame_write(&frame, data + len);
	}
	return len;
}

void
zkl_position_read(ZklText data, ZklPosition *position)
{
	ZklFrame frame;
	const uint64_t *numbers = frame.numbers;

	*position = (ZklPosition){0};
	while (zkl_frame_read(&data, &frame))
	{
		if (frame.tag == TAG_POSITION)
		{
			position->system = numbers[0];
			position->timeline = (uint32_t) numbers[1];
			position->committed = numbers[2];
			position->parent_timeline = (uint32_t) numbers[3];
			position->forked_at = numbers[4];
			position->standbys_have = numbers[5];
			zkl_text_to_ascii(frame.texts[0], position->instance, sizeof(position->instance));
		}
		else if (frame.tag == TAG_SLOT)
			zkl_position_add_slot(position, (ZklSlotProgress){.slot = numbers[0],
															  .applied = numbers[1],
															  .durable = numbers[2],
															  .reported_at = (int64_t) numbers[3]});
	}
}

uint64_t
zkl_position_hash_slot(const char *name)
{
	uint64_t hash = HASH_BASIS;

	for (; *name != '\0'; name++)
		hash = (hash ^ (unsigned char) *name) * HASH_PRIME;
	return hash | 1;
}

void
zkl_position_add_slot(ZklPosition *position, ZklSlotProgress progress)
{
	ZklSlotProgress *last = &position->slots[ZKL_POSITION_SLOTS - 1];
	uint64_t durable;

	if (position->slot_count < ZKL_POSITION_SLOTS)
	{
		position->slots[position->slot_count++] = progress;
		return;
	}
	durable = progress.durable < last->durable ? progress.durable : last->durable;
	*last = (ZklSlotProgress){.slot = ZKL_OTHER_SLOTS, .applied = durable, .durable = durable};
}

const ZklSlotProgress *
zkl_position_find_slot(const ZklPosition *position, uint64_t slot)
{
	for (int i = 0; i < position->slot_count; i++)
		if (position->slots[i].slot == slot || position->slots[i].slot == ZKL_OTHER_SLOTS)
			return &position->slots[i];
	return NULL;
}

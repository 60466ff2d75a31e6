/*
 * fuzz_ticket.c
 *	  Reads the input as the fields of a ticket, which must come back from its name.
 */
#include <stdio.h>

#include "core/format/node.h"
#include "fuzz.h"

typedef struct Fields
{
	uint64_t session;
	uint64_t serial;
	int32_t counter;
	uint16_t permits;
	uint8_t mode;
	uint8_t probes;
} Fields;

const char *const fuzz_seeds[] = {TEN("\xFF\xFF\xFF"), TEN("\x01\x02\x80"), NULL};

void
fuzz_one(const char *data, int len)
{
	char *prefix = fuzz_alloc(ZKL_NODE_NAME_SIZE);
	char *name = fuzz_alloc(ZKL_NODE_NAME_SIZE);
	char created[2 * ZKL_NODE_NAME_SIZE];
	Fields fields = {0};
	ZklNode node;
	ZklNode back;

	memcpy(&fields, data, len < (int) sizeof(fields) ? (size_t) len : sizeof(fields));
	node = (ZklNode){.sequence = (uint32_t) fields.counter,
					 .session = fields.session,
					 .serial = fields.serial,
					 .mode = (ZklMode) (fields.mode % 3),
					 .probes = fields.probes % 2};
	node.permits = node.mode == ZKL_PERMIT ? 2 + fields.permits % (ZKL_PERMITS_MAX - 1) : 1;

	/* Curator and kazoo find the number by this ending. */
	len = zkl_node_format_prefix(&node, prefix);
	ZKL_CHECK(len == (int) strlen(prefix) && strstr(prefix, "-lock-") == prefix + len - 6);

	/* The name that we delete must be the one that ZooKeeper made. */
	len = snprintf(created, sizeof(created), "%s%010d", prefix, fields.counter);
	zkl_node_format(&node, name);
	ZKL_CHECK(strcmp(name, created) == 0 && fuzz_is_legal_element(name, len));

	ZKL_CHECK(zkl_node_parse(name, &back) && !back.foreign);
	ZKL_CHECK(back.sequence == node.sequence);
	ZKL_CHECK(back.session == node.session && back.serial == node.serial);
	ZKL_CHECK(back.mode == node.mode && back.permits == node.permits && back.probes == node.probes);
}

/*
 * node.c
 *	  Formats and parses the znodes in a lock's directory. This is a stored format.
 *
 * A ticket is named <kind><session>-<serial>[-<permits>]-lock-<sequence>, and its data is
 * <firm><shared><space><instance>. Anybody may have written what is parsed here.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/format/node.h"
#include "core/format/text.h"

#define SEQUENCE_DIGITS 10
#define FLAGS_LEN 3

/* The first letter of a ticket's name, by mode: in lower case, or in upper case for a probe. */
static const char kinds[] = "xspXSP";

int
zkl_node_format_prefix(const ZklNode *node, char *name)
{
	char permits[16] = "";

	if (node->mode == ZKL_PERMIT)
		snprintf(permits, sizeof(permits), "-%d", node->permits);
	return snprintf(name, ZKL_NODE_NAME_SIZE, "%c%" PRIx64 "-%" PRIx64 "%s-lock-",
					kinds[node->mode + (node->probes ? 3 : 0)], node->session, node->serial,
					permits);
}

void
zkl_node_format(const ZklNode *node, char *name)
{
	int len = zkl_node_format_prefix(node, name);

	snprintf(name + len, ZKL_NODE_NAME_SIZE - len, "%010d", (int) (int32_t) node->sequence);
}

/* Reads one to max_digits digits and the character that must follow them. */
static bool
read_number(const char **text, unsigned base, int max_digits, char follower, uint64_t *value)
{
	const char *at = *text;

	for (*value = 0; at - *text < max_digits; at++)
	{
		if (*at >= '0' && *at <= '9')
			*value = *value * base + (*at - '0');
		else if (base == 16 && *at >= 'a' && *at <= 'f')
			*value = *value * base + (*at - 'a' + 10);
		else
			break;
	}
	if (at == *text || *at != follower)
		return false;
	*text = at + 1;
	return true;
}

static bool
parse_ticket(const char *name, ZklNode *node)
{
	const char *kind = memchr(kinds, name[0], sizeof(kinds) - 1);
	const char *at = name + 1;
	uint64_t permits = 1;
	uint64_t sequence;
	bool negative;

	if (kind == NULL || !read_number(&at, 16, 16, '-', &node->session) ||
		!read_number(&at, 16, 16, '-', &node->serial))
		return false;
	node->mode = (ZklMode) ((kind - kinds) % 3);
	node->probes = kind - kinds >= 3;
	if (node->mode == ZKL_PERMIT && (!read_number(&at, 10, 5, '-', &permits) || permits < 2))
		return false;
	node->permits = (int) permits;
	if (strncmp(at, "lock-", 5) != 0 || strlen(at + 5) < SEQUENCE_DIGITS)
		return false;
	negative = at[5] == '-';
	at += 5 + negative;
	if (!read_number(&at, 10, SEQUENCE_DIGITS, '\0', &sequence))
		return false;
	node->sequence = negative ? (uint32_t) -sequence : (int64_t) sequence;
	return true;
}

bool
zkl_node_parse(const char *name, ZklNode *node)
{
	size_t len = strlen(name);
	const char *digits;
	uint64_t sequence;

	*node = (ZklNode){.name = name};
	if (len < SEQUENCE_DIGITS)
		return false;
	if (parse_ticket(name, node))
		return true;
	digits = name + len - SEQUENCE_DIGITS;
	if (!read_number(&digits, 10, SEQUENCE_DIGITS, '\0', &sequence))
		return false;
	*node = (ZklNode){.name = name,
					  .sequence = (int64_t) sequence,
					  .permits = 1,
					  .mode = ZKL_EXCLUSIVE,
					  .foreign = true};
	return true;
}

static int
compare_nodes(const void *left, const void *right)
{
	const ZklNode *a = left;
	const ZklNode *b = right;

	if (a->sequence != b->sequence)
		return a->sequence < b->sequence ? -1 : 1;

	/* Only a node named by hand can tie with a usable ticket. The foreign node goes first. */
	return a->foreign != b->foreign ? b->foreign - a->foreign : strcmp(a->name, b->name);
}

int
zkl_node_parse_queue(char *const *names, int count, ZklNode *queue)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		kept += zkl_node_parse(names[i], &queue[kept]);
	if (kept > 1)
		qsort(queue, kept, sizeof(ZklNode), compare_nodes);
	return kept;
}

int
zkl_node_format_data(int flags, const char *instance, char *data)
{
	return snprintf(data, ZKL_NODE_DATA_SIZE, "%c%c %.*s", flags & ZKL_FLAG_FIRM ? 'f' : '-',
					flags & ZKL_FLAG_SHARED ? 's' : '-', ZKL_INSTANCE_NAME_SIZE - 1, instance);
}

int
zkl_node_parse_flags(const char *data, int len)
{
	if (len < FLAGS_LEN || (data[0] != 'f' && data[0] != '-') || data[2] != ' ')
		return 0;
	return (data[0] == 'f' ? ZKL_FLAG_FIRM : 0) | (data[1] == 's' ? ZKL_FLAG_SHARED : 0);
}

void
zkl_node_parse_instance(const char *data, int len, char *instance)
{
	ZklText name = len > FLAGS_LEN ? (ZklText){data + FLAGS_LEN, len - FLAGS_LEN} : zkl_text("");

	zkl_text_to_ascii(name, instance, ZKL_INSTANCE_NAME_SIZE);
}

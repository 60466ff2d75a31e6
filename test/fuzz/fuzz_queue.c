/*
 * fuzz_queue.c
 *	  Reads the input as the children of a lock's directory, with a slash between them.
 */
#include "core/format/node.h"
#include "fuzz.h"

#define CHILDREN_MAX 16

const char *const fuzz_seeds[] = {
	"x1f-2-lock-0000000007/S1f-3-lock-0000000005/p2-a-10000-lock-0000000006/leases",
	"_c_0a1b-lock-0000000003/9f__lock__0000000003/x1-1-lock-0000000003/s1-1-lock-0000000003",
	"Xffffffffffffffff-ffffffffffffffff-lock-2147483647/x1-2-lock--2147483648",
	"x1-3-lock--000000001/0000000000/9999999999", NULL};

/* The last ten characters as a number, or -1 unless all are digits. */
static int64_t
trailing_number(const char *name)
{
	size_t len = strlen(name);

	if (len < 10 || strspn(name + len - 10, "0123456789") != 10)
		return -1;
	return strtoll(name + len - 10, NULL, 10);
}

static void
check_node(const ZklNode *node)
{
	const char *name = node->name;
	const char *negative = strstr(name, "-lock--");

	if (node->foreign)
	{
		ZKL_CHECK(node->mode == ZKL_EXCLUSIVE && node->permits == 1 && !node->probes);
		ZKL_CHECK(node->sequence >= 0 && node->sequence == trailing_number(name));
		return;
	}

	/* The core must be able to keep the name, to watch the node or delete it. */
	ZKL_CHECK(strlen(name) < ZKL_NODE_NAME_SIZE);
	ZKL_CHECK(name[0] == (node->probes ? "XSP" : "xsp")[node->mode]);
	ZKL_CHECK(node->session == strtoull(name + 1, NULL, 16));
	ZKL_CHECK(node->serial == strtoull(strchr(name, '-') + 1, NULL, 16));
	ZKL_CHECK(node->mode == ZKL_PERMIT ? node->permits >= 2 : node->permits == 1);
	if (negative == NULL)
		ZKL_CHECK(node->sequence >= 0 && node->sequence == trailing_number(name));
	else
	{
		int64_t counter = strtoll(negative + 6, NULL, 10);

		/* A counter that has wrapped sorts last, and is never granted. */
		if (counter < 0 && counter >= INT32_MIN)
			ZKL_CHECK(node->sequence > INT32_MAX);
	}
}

/* Every instance must see one order, however its server lists the children. */
static void
check_order(char **names, int count, const ZklNode *queue, int kept)
{
	char *reversed[CHILDREN_MAX];
	ZklNode *again = fuzz_alloc(count * sizeof(ZklNode));

	for (int i = 0; i < count; i++)
		reversed[i] = names[count - 1 - i];
	ZKL_CHECK(zkl_node_parse_queue(reversed, count, again) == kept);
	for (int i = 0; i < kept; i++)
		ZKL_CHECK(strcmp(queue[i].name, again[i].name) == 0);
	for (int i = 1; i < kept; i++)
	{
		ZKL_CHECK(queue[i - 1].sequence <= queue[i].sequence);
		if (queue[i - 1].sequence == queue[i].sequence)
			ZKL_CHECK(queue[i - 1].foreign || !queue[i].foreign);
	}
}

void
fuzz_one(const char *data, int len)
{
	char *names[CHILDREN_MAX];
	ZklNode *queue;
	int count = 0;
	int kept;

	while (len > 0 && count < CHILDREN_MAX)
		names[count++] = fuzz_take(&data, &len, '/');
	queue = fuzz_alloc(count * sizeof(ZklNode));
	kept = zkl_node_parse_queue(names, count, queue);
	for (int i = 0; i < kept; i++)
		check_node(&queue[i]);

	/* To overlook a request is to be granted beside its holder. */
	for (int i = 0; i < count; i++)
	{
		int places = 0;

		for (int j = 0; j < kept; j++)
			places += queue[j].name == names[i];
		ZKL_CHECK(places == 1 || (places == 0 && trailing_number(names[i]) < 0));
	}
	check_order(names, count, queue, kept);
}

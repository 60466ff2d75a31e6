/*
 * fuzz_message.c
 *	  Reads the input as a peer's or a message's name, as a message, and as snapshots to search for
 * deadlocks.
 */
#include "core/deadlock/wait_graph.h"
#include "core/peers/message.h"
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
check_peer(const char *node)
{
	char *again = fuzz_alloc(ZKL_PEER_NODE_SIZE);
	ZklPeer peer;

	if (!zkl_peer_parse(node, &peer))
		return;
	zkl_peer_format(&peer, again);
	ZKL_CHECK(strcmp(again, node) == 0 && fuzz_is_legal_element(again, (int) strlen(again)));
}

static void
check_message_name(const char *node)
{
	char *again = fuzz_alloc(ZKL_MESSAGE_NODE_SIZE);
	ZklMessageName name;

	if (!zkl_message_parse_node(node, &name))
		return;
	zkl_message_format_node(&name, again);
	ZKL_CHECK(strcmp(again, node) == 0);
}

static void
check_message(ZklText data)
{
	ZklMessage message;
	ZklMessage again;
	ZklQuestionCopy copy;
	char *written;

	if (!zkl_message_read(data, &message))
		return;
	written = fuzz_alloc(zkl_message_bound(&message));
	ZKL_CHECK(zkl_message_read((ZklText){written, zkl_message_write(&message, written)}, &again));
	ZKL_CHECK(again.round == message.round && zkl_text_compare(again.piece, message.piece) == 0);
	zkl_question_copy(&copy, &message.question);
	ZKL_CHECK(zkl_question_equals(&copy.question, &again.question));
}

static void
check_cluster_snapshot(ZklText data)
{
	ZklClusterSnapshot cluster;
	ZklWaitGraph graph;

	zkl_cluster_snapshot_read(&cluster, data, fuzz_alloc(zkl_cluster_snapshot_size(data)));
	ZKL_CHECK(!zkl_snapshot_is_valid(data, 1) || cluster.instance_count == 1);
	zkl_cluster_snapshot_sort(&cluster);
	zkl_deadlock_init(&graph, &cluster, fuzz_alloc(zkl_deadlock_size(&cluster)));
	while (zkl_deadlock_next(&graph))
		ZKL_CHECK(graph.cycle_len >= 2 && graph.cycle[0]->entry->sleeps);
}

void
fuzz_one(const char *data, int len)
{
	char *bytes = fuzz_alloc(len);

	for (int i = 0; i < len; i++)
		bytes[i] = data[i] == Z[0] ? '\0' : data[i];
	check_peer(fuzz_string(data, len));
	check_message_name(fuzz_string(data, len));
	check_message((ZklText){bytes, len});
	check_cluster_snapshot((ZklText){bytes, len});
}

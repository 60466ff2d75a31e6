/*
 * main.c
 *	  Puts instances under load and faults, a seed at a time: messages FIRST LAST [BROKEN-RULE].
 *
 * An even seed has load alone. An odd one also has lost, late and repeated messages, reconnects,
 * frozen instances and garbage. Each ends in calm, in which all must drain and then work again.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/check.h"
#include "world.h"

#define LOAD_US (15 * ZKL_SECOND)
#define LONGEST_DRAIN_US (130 * ZKL_SECOND) /* a query in flight, and then the next */
#define BULK_BURST_BYTES 4000000

World *world;
Totals totals;

static const char *const rule_names[ZKL_TRAFFIC_RULES] = {[ZKL_TRAFFIC_NONE] = "none",
														  [ZKL_TRAFFIC_SHARE] = "share",
														  [ZKL_TRAFFIC_FRESH] = "fresh",
														  [ZKL_TRAFFIC_ONE_ANSWER] = "one-answer",
														  [ZKL_TRAFFIC_GATHER] = "gather",
														  [ZKL_TRAFFIC_BUDGET] = "budget",
														  [ZKL_TRAFFIC_UNREAD] = "unread",
														  [ZKL_TRAFFIC_NEWEST] = "newest",
														  [ZKL_TRAFFIC_KEEP_ALIVE] = "keep-alive",
														  [ZKL_TRAFFIC_LANES] = "lanes",
														  [ZKL_TRAFFIC_BACKLOG] = "backlog"};

void
zkl_check_failed(const char *condition, const char *file, int line)
{
	check(false, file, condition);
	abort();
}

int
world_random(int below)
{
	world->random = world->random * 6364136223846793005U + 1442695040888963407U;
	return (int) ((world->random >> 33) % (uint64_t) below);
}

ZklText
world_piece(int snapshot, int offset, int len)
{
	return (ZklText){(const char *) (((uintptr_t) snapshot << 32) + offset), len};
}

int
world_take_snapshot(ZklTopic topic, int len)
{
	ZKL_CHECK(world->snapshot_count < (int) (sizeof(world->snapshots) / sizeof(Snapshot)));
	world->snapshots[world->snapshot_count] = (Snapshot){world->now_us, len, topic};
	return world->snapshot_count++;
}

static void
post_as_rogue(uint64_t to, ZklMessage message, bool is_backlog)
{
	static uint64_t serial;

	message.from = ROGUE;
	message.round = message.round != 0 ? message.round : serial + 1;
	zookeeper_store(
		(Stored){.name = {to, ROGUE, ++serial}, .message = message, .is_backlog = is_backlog});
}

/* Among faults, it now and then answers with more than anybody may gather. */
static void
answer_as_rogue(const ZklMessage *asked)
{
	int pieces = world->has_faults && world_random(100) == 0 ? 40 : 1;
	int len = pieces > 1 ? 900000 : 60;
	int snapshot = world_take_snapshot(asked->question.topic, pieces * len);

	for (int i = 0; i < pieces; i++)
		post_as_rogue(asked->from,
					  (ZklMessage){.question.topic = ZKL_ANSWER,
								   .round = asked->round,
								   .offset = i * len,
								   .total = pieces * len,
								   .piece = world_piece(snapshot, i * len, len)},
					  false);
}

/* Shows the late messages that are due, and has the rogue read its own. */
static void
tend_store(void)
{
	for (int i = world->stored_count - 1; i >= 0; i--)
	{
		const Stored *at = &world->stored[i];
		Stored stored;

		if (at->visible_us != 0 ? at->visible_us > world->now_us : at->name.to != ROGUE)
			continue;
		stored = *at;
		zookeeper_delete(at);
		stored.visible_us = 0;
		if (stored.name.to != ROGUE)
			zookeeper_store(stored);
		else if (stored.message.question.topic != ZKL_ANSWER)
			answer_as_rogue(&stored.message);
	}
}

static void
step(void)
{
	world->now_us += ZKL_MS;
	tend_store();
	for (Instance *each = world->instances; each < world->instances + INSTANCES; each++)
	{
		each->bulk_credit_bytes = zkl_min(each->bulk_credit_bytes + 1000, BULK_BURST_BYTES);
		instance_step(each);
	}
}

/* The first client searches for deadlocks. Of the others, half give up after a millisecond. */
static void
add_load(Instance *instance)
{
	static const ZklTopic topics[] = {ZKL_ASK_ALL, ZKL_ASK_ALL, ZKL_ASK_COUNTERS, ZKL_ASK_LOCK};
	int place = world_random(CLIENTS);
	Client *client = &instance->clients[place];
	ZklQuestion question = {.topic = place == 0 ? ZKL_ASK_WAITS : topics[world_random(4)]};

	if (client->is_reading || world_random(place % 2 ? 2 : 20) != 0)
		return;
	if (question.topic == ZKL_ASK_LOCK)
	{
		question.name = (ZklText){&"abcdefghijklmnop"[world_random(16)], 1};
		question.session = world_random(ROGUE + 1);
	}
	instance_ask(instance, client, question, place % 2 ? ZKL_MS : ZKL_NEVER);
}

static void
add_fault(Instance *instance)
{
	int fault = world_random(6000);

	totals.faults += fault < 4;
	if (fault == 0)
		instance->frozen_until_us = world->now_us + world_random(5000) * ZKL_MS;
	else if (fault < 4)
		instance_disconnect(instance, (1 + world_random(200)) * ZKL_MS);
}

static bool
is_busy(void)
{
	for (const Instance *each = world->instances; each < world->instances + INSTANCES; each++)
		if (each->wake_us != ZKL_NEVER || each->calls_sent != each->calls_replied ||
			each->reconnects_us != 0 || each->frozen_until_us >= world->now_us)
			return true;
	return world->stored_count > 0;
}

static void
drain(void)
{
	for (int64_t until_us = world->now_us + LONGEST_DRAIN_US;
		 is_busy() && world->now_us < until_us;)
		step();
	check_drained();
}

static void
run_load(void)
{
	static const int flood_gaps_ms[] = {1, 20, 300, 5000};
	int flood_gap_ms = flood_gaps_ms[world_random(4)];
	int backlog = world->has_faults && world_random(4) == 0 ? 5000 : 0;

	for (int i = 0; i < backlog; i++)
		post_as_rogue(1, (ZklMessage){.question.topic = ZKL_ASK_ALL}, true);
	for (int64_t until_us = world->now_us + LOAD_US; world->now_us < until_us; step())
	{
		for (Instance *each = world->instances; each < world->instances + INSTANCES; each++)
		{
			add_load(each);
			if (world->has_faults)
				add_fault(each);
		}
		if (world_random(flood_gap_ms) == 0)
			post_as_rogue(1 + world_random(2),
						  (ZklMessage){.question.topic = (ZklTopic) "aaaawlc?"[world_random(8)]},
						  false);
	}
}

static void
run_seed(uint64_t seed)
{
	static const int bulk_bytes[] = {3000, 300000, 700000, 2000000};

	world = calloc(1, sizeof(World));
	world->random = world->seed = seed;
	world->now_us = 10 * ZKL_SECOND;
	world->has_faults = seed % 2 == 1;
	world->is_healthy = !world->has_faults;
	world->latency_ms = 1 + world_random(world->has_faults ? 30 : 4);
	world->bulk_bytes = bulk_bytes[world_random(4)];
	for (int i = 0; i < INSTANCES; i++)
		instance_start(&world->instances[i], i + 1);
	run_load();
	world->has_faults = false;
	drain();

	world->is_healthy = true;
	for (Instance *each = world->instances; each < world->instances + INSTANCES; each++)
		instance_ask(each, each->clients, (ZklQuestion){.topic = ZKL_ASK_ALL}, ZKL_NEVER);
	drain();
	free(world);
}

int
main(int argc, char **argv)
{
	if (argc < 3 || argc > 4)
		return 2;
	while (argc == 4 && strcmp(rule_names[zkl_broken_traffic_rule], argv[3]) != 0)
		if (++zkl_broken_traffic_rule == ZKL_TRAFFIC_RULES)
			return 2;
	for (uint64_t seed = strtoull(argv[1], NULL, 10); seed <= strtoull(argv[2], NULL, 10); seed++)
		run_seed(seed);
	printf("%ld served, %ld cancelled, %ld silent, %ld faults\n", totals.served, totals.cancelled,
		   totals.silent, totals.faults);
	return 0;
}

/*
 * main.c
 *	  Checks the wait graph against a model, and its input against damage: graph CHECK SEED.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/check.h"
#include "core/deadlock/wait_graph.h"
#include "core/peers/message.h"
#include "world.h"

#define BUFFER_SIZE 200000

/* Every allocation is exact, so that the sanitizer sees a step beyond it. */
typedef struct Reading
{
	char *data;
	ZklClusterSnapshot cluster;
} Reading;

typedef struct Victims
{
	int count;
	int backends[BACKENDS];
} Victims;

static char buffer[BUFFER_SIZE];

void
zkl_check_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, condition);
	abort();
}

static Reading
read_cluster(ZklText text)
{
	Reading reading = {.data = memcpy(malloc(text.len), text.bytes, text.len)};

	text.bytes = reading.data;
	zkl_cluster_snapshot_read(&reading.cluster, text, malloc(zkl_cluster_snapshot_size(text)));
	zkl_cluster_snapshot_sort(&reading.cluster);
	return reading;
}

static Victims
judge_and_free(Reading reading)
{
	void *memory = malloc(zkl_deadlock_size(&reading.cluster));
	Victims victims = {0};
	ZklWaitGraph graph;

	zkl_deadlock_init(&graph, &reading.cluster, memory);
	while (zkl_deadlock_next(&graph) && victims.count < BACKENDS)
		victims.backends[victims.count++] = graph.cycle[0]->pid - 1;
	free(memory);
	free(reading.cluster.instances);
	free(reading.data);
	return victims;
}

/*
 * Each victim must have been in a cycle between the two cluster snapshots. Also counts the victims
 * that the first alone would claim.
 */
static Victims
detect(World *world, bool moving, long *suspects)
{
	Reading first = read_cluster(world_snapshots(world, moving, buffer));
	World between = *world;
	Reading second = read_cluster(world_snapshots(world, moving, buffer));
	Victims victims;

	zkl_cluster_snapshot_confirm(&second.cluster, &first.cluster);
	*suspects += judge_and_free(first).count;
	victims = judge_and_free(second);
	for (int i = 0; i < victims.count; i++)
	{
		int victim = victims.backends[i];

		ZKL_CHECK(world_is_deadlocked(&between, victim));
		ZKL_CHECK(!world_is_postgres_lock(between.awaited[victim]));
		between.waits[victim] = (Request){0};
	}
	return victims;
}

static void
check_ordered(uint64_t seed)
{
	World world = {.random = seed, .is_ordered = true, .backends = BACKENDS};
	long suspects = 0;

	while (world.grants < 100000)
		ZKL_CHECK(detect(&world, true, &suspects).count == 0);

	/* Otherwise the second cluster snapshot would not have been put to the test. */
	ZKL_CHECK(suspects > 0);
	printf("%ld grants, %ld false cycles in single cluster snapshots, no victim\n", world.grants,
		   suspects);
}

/* PostgreSQL's part: the cycles that no zklock wait is in. */
static void
break_postgres_cycles(World *world)
{
	for (int backend = 0; backend < world->backends; backend++)
	{
		World postgres_lock = *world;

		for (int other = 0; other < world->backends; other++)
			if (!world_is_postgres_lock(world->awaited[other]))
				postgres_lock.waits[other] = (Request){0};
		if (world_is_deadlocked(&postgres_lock, backend))
		{
			world_abort(world, backend);
			backend = -1;
		}
	}
}

/* With the world at rest. Returns the number of victims. */
static long
break_all_cycles(World *world)
{
	long total = 0;
	long suspects = 0;
	Victims victims;

	do
	{
		Victims others;

		break_postgres_cycles(world);
		victims = detect(world, false, &suspects);
		others = detect(world, false, &suspects);
		ZKL_CHECK(memcmp(&victims, &others, sizeof(victims)) == 0);
		for (int i = 0; i < victims.count; i++)
			world_abort(world, victims.backends[i]);
		total += victims.count;
	} while (victims.count > 0);
	for (int backend = 0; backend < world->backends; backend++)
		ZKL_CHECK(!world_is_deadlocked(world, backend));
	return total;
}

static void
check_unordered(uint64_t seed)
{
	long victims = 0;
	long suspects = 0;

	for (int trial = 0; trial < 100; trial++)
	{
		World world = {.random = seed * 1000 + trial, .backends = 2 + trial % (BACKENDS - 1)};

		for (int round = 0; round < 10; round++)
		{
			detect(&world, true, &suspects);
			victims += break_all_cycles(&world);
		}
	}
	ZKL_CHECK(victims > 100);
	printf("%ld victims, each in a true cycle, and no cycle left\n", victims);
}

static void
check_damaged(uint64_t seed)
{
	World world = {.random = seed, .backends = BACKENDS};
	long whole = 0;

	for (int trial = 0; trial < 5000; trial++)
	{
		ZklText text = world_snapshots(&world, true, buffer);
		int len = text.len;
		ZklMessage message;

		for (int i = world_random(&world, 6); i > 0; i--)
			buffer[world_random(&world, text.len)] = (char) world_random(&world, 256 >> trial % 6);
		text.len -= world_random(&world, 2) * world_random(&world, text.len);
		whole += zkl_snapshot_is_valid(text, 1);
		judge_and_free(read_cluster(text));
		buffer[0] = '1';
		if (zkl_message_read(text, &message))
			ZKL_CHECK(message.piece.len < len);
	}
	printf("%ld of the damaged inputs passed for a snapshot\n", whole);
}

/* One holder in a cycle, with a crowd queued between it and the other waiter. */
static void
check_crowd(int crowd)
{
	ZklInstance instance = {.session = 1};
	int count = crowd + 4;
	ZklEntry *entries = calloc(count, sizeof(ZklEntry));
	ZklClusterSnapshot cluster = {&instance, 1, entries, count, &(ZklPostgresWait){0}, 0};
	void *memory = malloc(zkl_deadlock_size(&cluster));
	ZklWaitGraph graph;

	for (int i = 0; i < count; i++)
		entries[i] = (ZklEntry){.name = zkl_text(i <= crowd + 1 ? "a" : "b"),
								.instance = &instance,
								.backend.pid = i + 1,
								.sequence = i,
								.since = count - i,
								.granted = i == 0 || i == crowd + 2};
	entries[crowd + 2].backend = entries[crowd + 1].backend;
	entries[crowd + 3].backend = entries[0].backend;
	for (int i = 0; i < count; i++)
		entries[i].sleeps = !entries[i].granted;
	zkl_cluster_snapshot_sort(&cluster);
	zkl_deadlock_init(&graph, &cluster, memory);
	int64_t steps = graph.steps_left;

	ZKL_CHECK(zkl_deadlock_next(&graph) && graph.cycle_len == 2);
	ZKL_CHECK(graph.cycle[0]->pid == crowd + 2 && !zkl_deadlock_next(&graph));
	steps -= graph.steps_left;
	ZKL_CHECK(steps < 4 * count);
	printf("%d bystanders, one victim, %ld steps\n", crowd, (long) steps);
	free(memory);
	free(entries);
}

int
main(int argc, char **argv)
{
	uint64_t number = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;

	if (number == 0)
		return 2;
	if (strcmp(argv[1], "ordered") == 0)
		check_ordered(number);
	else if (strcmp(argv[1], "unordered") == 0)
		check_unordered(number);
	else if (strcmp(argv[1], "damaged") == 0)
		check_damaged(number);
	else if (strcmp(argv[1], "crowd") == 0)
		check_crowd((int) number);
	else
		return 2;
	return 0;
}

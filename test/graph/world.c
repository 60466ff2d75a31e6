/*
 * world.c
 *	  Runs the model, and describes it as instances would.
 */
#include "world.h"

int
world_random(World *world, int below)
{
	world->random = world->random * 6364136223846793005U + 1442695040888963407U;
	return (int) ((world->random >> 33) % below);
}

static bool
blocks(const World *world, int other, int waiter)
{
	const Request *wait = &world->waits[waiter];
	int lock = world->awaited[waiter];
	const Request *hold = &world->holds[other][lock];
	const Request *ahead = &world->waits[other];

	if (wait->id == 0 || other == waiter ||
		(world_is_postgres_lock(lock) && other % INSTANCES != waiter % INSTANCES))
		return false;
	if (hold->id != 0 && (hold->mode == ZKL_EXCLUSIVE || wait->mode == ZKL_EXCLUSIVE))
		return true;
	return ahead->id != 0 && world->awaited[other] == lock && ahead->sequence < wait->sequence &&
		   (ahead->mode == ZKL_EXCLUSIVE || wait->mode == ZKL_EXCLUSIVE);
}

static void
grant_all(World *world)
{
	for (int waiter = 0; waiter < world->backends; waiter++)
	{
		bool is_free = world->waits[waiter].id != 0;

		for (int other = 0; other < world->backends && is_free; other++)
			is_free = !blocks(world, other, waiter);
		if (!is_free)
			continue;
		world->waits[waiter].granted = true;
		world->holds[waiter][world->awaited[waiter]] = world->waits[waiter];
		world->waits[waiter] = (Request){0};
		world->grants++;
	}
}

void
world_abort(World *world, int backend)
{
	memset(world->holds[backend], 0, sizeof(world->holds[backend]));
	world->waits[backend] = (Request){0};
	grant_all(world);
}

static void
act(World *world, int backend)
{
	Request *holds = world->holds[backend];
	int lock = world_random(world, LOCKS);
	bool upgrades = !world->is_ordered && holds[lock].mode == ZKL_SHARED;

	for (int later = lock + 1; later < LOCKS && world->is_ordered; later++)
		if (holds[later].id != 0)
			lock = later;
	if (holds[lock].id != 0 && !upgrades)
	{
		if (holds[lock].mode == ZKL_EXCLUSIVE && !world_is_postgres_lock(lock) &&
			!world_random(world, 4))
			holds[lock].mode = ZKL_SHARED;
		else
			holds[lock] = (Request){0};
		return;
	}
	world->clock++;
	world->awaited[backend] = lock;
	world->waits[backend] =
		(Request){.id = world->clock,
				  .sequence = (int64_t) world->clock,
				  .mode = upgrades || world_random(world, 3) ? ZKL_EXCLUSIVE : ZKL_SHARED};
}

void
world_step(World *world)
{
	int backend = world_random(world, world->backends);
	int luck = world_random(world, 200);
	Request *wait = &world->waits[backend];

	if (luck == 0 || (wait->id == 0 && luck < 50))
		world_abort(world, backend);
	else if (wait->id == 0)
		act(world, backend);
	else if (luck == 1)
		*wait = (Request){0}; /* cancelled */
	else if (luck == 2 && !world_is_postgres_lock(world->awaited[backend]))
		wait->sequence = (int64_t) ++world->clock; /* its session expired: it queues again */
	grant_all(world);
}

bool
world_is_deadlocked(const World *world, int backend)
{
	bool reached[BACKENDS] = {0};
	int stack[BACKENDS + 1] = {backend};

	for (int depth = 1; depth > 0;)
	{
		int waiter = stack[--depth];

		for (int other = 0; other < world->backends; other++)
		{
			if (reached[other] || !blocks(world, other, waiter))
				continue;
			reached[other] = true;
			stack[depth++] = other;
		}
	}
	return reached[backend];
}

static char *
put(char *out, ZklFrame frame)
{
	return out + zkl_frame_write(&frame, out);
}

static char *
put_request(char *out, int lock, const Request *request)
{
	ZklEntry entry = {.name = {&"abcdefghijklmnop"[lock], 1},
					  .id = request->id,
					  .sequence = request->sequence,
					  .since = (int64_t) request->id,
					  .mode = request->mode,
					  .granted = request->granted,
					  .sleeps = !request->granted};

	if (request->id == 0 || world_is_postgres_lock(lock))
		return out;
	return put(put(out, zkl_snapshot_lock_frame(&entry)), zkl_snapshot_entry_frame(&entry));
}

static void
move(World *world, bool moving)
{
	for (int steps = moving && !world_random(world, 24) ? 40 : 0; steps > 0; steps--)
		world_step(world);
}

static char *
put_instance(World *world, bool moving, int instance, char *out)
{
	for (int backend = instance; backend < world->backends; backend += INSTANCES)
	{
		out = put(out, zkl_snapshot_backend_frame(&(ZklBackend){.pid = backend + 1}));
		for (int lock = 0; lock < LOCKS; lock++)
			out = put_request(out, lock, &world->holds[backend][lock]);
		move(world, moving);
		out = put_request(out, world->awaited[backend], &world->waits[backend]);
	}
	for (int backend = instance; backend < world->backends; backend += INSTANCES)
	{
		ZklPostgresWait wait = {.pid = backend + 1};

		move(world, moving);
		wait.since = (int64_t) world->waits[backend].id;
		for (wait.blocker = 1; wait.blocker <= world->backends; wait.blocker++)
			if (world_is_postgres_lock(world->awaited[backend]) &&
				blocks(world, wait.blocker - 1, backend))
				out = put(out, zkl_snapshot_postgres_wait_frame(&wait));
	}
	return out;
}

ZklText
world_snapshots(World *world, bool moving, char *buffer)
{
	int first = world_random(world, INSTANCES);
	char *out = buffer;

	for (int i = 0; i < INSTANCES; i++)
	{
		int instance = (first + i) % INSTANCES;
		bool answers = !moving || world_random(world, 20) != 0;

		out = put(out, zkl_snapshot_instance_frame(
						   &(ZklInstance){.session = instance + 1, .answered = answers}));
		if (answers)
			out = put_instance(world, moving, instance, out);
	}
	return (ZklText){buffer, (int) (out - buffer)};
}

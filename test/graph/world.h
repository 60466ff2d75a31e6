/*
 * world.h
 *	  A model of backends that queue for zklock's locks and for their instance's own.
 */
#ifndef WORLD_H
#define WORLD_H

#include "core/peers/cluster_snapshot.h"

#define INSTANCES 5
#define BACKENDS 20
#define LOCKS 8 /* every third is PostgreSQL's, and so each instance has its own */

typedef struct Request
{
	uint64_t id; /* 0 for none */
	int64_t sequence;
	ZklMode mode;
	bool granted;
} Request;

typedef struct World
{
	uint64_t random;
	bool is_ordered;
	int backends;
	uint64_t clock;
	long grants;
	Request holds[BACKENDS][LOCKS];
	Request waits[BACKENDS];
	int awaited[BACKENDS];
} World;

extern int world_random(World *world, int below);

/* One backend asks, releases, or suffers a fault. */
extern void world_step(World *world);
extern void world_abort(World *world, int backend);

/* The truth, from every edge that there is. */
extern bool world_is_deadlocked(const World *world, int backend);

/* With "moving", the world goes on between any two frames, and instances fall silent. */
extern ZklText world_snapshots(World *world, bool moving, char *buffer);

static inline bool
world_is_postgres_lock(int lock)
{
	return lock % 3 == 2;
}

#endif

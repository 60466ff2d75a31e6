/*
 * replicas.h
 *	  Each instance's WAL, and the links over which the others apply it.
 */
#ifndef SIM_REPLICAS_H
#define SIM_REPLICAS_H

#include "instance.h"

/* The database that subscribes. A standby has all of them. */
#define SUBSCRIBED_DATABASE 1

/* The longest that a backend at the gate goes without a look. */
#define GATE_POLL_US (200 * ZKL_MS)

typedef struct Commit
{
	struct Commit *older;
	uint64_t lsn;
	bool is_published; /* subscriptions carry it */

	/* For the checker. */
	const Bid *under[MAX_LOCKS];
	ZklMode modes[MAX_LOCKS];
	int64_t received_us[MAX_INSTANCES];
} Commit;

typedef struct Wal
{
	uint64_t end;
	Commit *newest;
} Wal;

typedef enum LinkStage
{
	STAGE_SEND,
	STAGE_APPLY,
	STAGE_FLUSH,
	STAGE_REPORT,
	STAGE_COUNT
} LinkStage;

typedef struct Link
{
	LinkKind kind;
	Instance *from;
	Instance *to;
	uint64_t slot;
	int sender; /* numbers the connections; 0 while there is none */
	Timer connect;

	/* Downstream. A crash puts the first two back to the third. */
	uint64_t received;
	uint64_t applied;
	uint64_t durable;

	ZklSlotProgress heard; /* upstream */

	int64_t wires_us[STAGE_COUNT];

	int64_t known_since_us; /* for the checker: when it first read a position since its start */
} Link;

extern Wal wals[MAX_INSTANCES];
extern Link links[MAX_INSTANCES * MAX_INSTANCES];
extern int link_count;

#define EACH_LINK(each) for (Link *each = links; each < links + link_count; each++)

/* replicas.c */
extern void replicas_reset(void);
extern void replicas_start(Instance *instance);
extern void replicas_crash(Instance *instance);
extern void replicas_commit(const Backend *backend);
extern bool replicas_exist_for(const Instance *instance);
extern uint64_t replicas_system(const Instance *instance);
extern bool link_feeds(const Link *link, const Backend *backend);
extern ZklFeed link_sample(const Link *link, uint64_t received_at_first);

/* positions.c: the worker's part. */
extern ZklUpstreams *positions_upstreams(const Instance *instance);
extern void positions_start_instance(Instance *instance);
extern void positions_start_worker(Instance *instance);
extern void positions_disconnect(Instance *instance);
extern void positions_work(Instance *instance);
extern bool positions_are_published(const Instance *instance);
extern bool positions_add_rider(Instance *instance, const ZklCall *call, Op *op);
extern void positions_take_reply(Instance *instance, const Message *message);
extern void positions_take_notice(Instance *instance, const Znode *node);

/* gate.c: the backend's part. */
extern void gate_start(Backend *backend);
extern void gate_note_call(Backend *backend, const Wish *wish);
extern void gate_enter(Backend *backend);
extern void gate_wait_aside(Backend *backend);

#endif

/*
 * world.h
 *	  Instances that run the core's mailbox, queries and answers over a model of ZooKeeper.
 */
#ifndef WORLD_H
#define WORLD_H

#include "core/peers/peer_answer.h"

#define INSTANCES 4
#define CLIENTS 12
#define MAX_CALLS 1024
#define MAX_STORED 40000

/* Sessions count from 1. The last runs no core: it asks as release 1.0 may, and answers garbage. */
#define ROGUE (INSTANCES + 1)

typedef struct Stored
{
	ZklMessageName name;
	ZklMessage message;
	int64_t visible_us;
	bool is_extra; /* a fault made it late or repeated it, so its sender could not count it */
	bool is_backlog;
} Stored;

typedef enum CallKind
{
	CALL_LIST,
	CALL_READ,
	CALL_REMOVE,
	CALL_POST,
	CALL_KINDS
} CallKind;

typedef struct Call
{
	CallKind kind;
	int64_t due_us;
	Stored stored;
} Call;

typedef struct Client
{
	ZklReader reader;
	bool is_reading;
	int64_t asked_us;
	int64_t gives_up_us;
} Client;

typedef struct Instance
{
	ZklMailbox mailbox;
	ZklPeerQueries queries;
	ZklPeerAnswers answers;
	uint64_t session;
	int64_t wake_us;
	int64_t frozen_until_us;
	int64_t reconnects_us; /* 0 while it is connected */
	bool is_watching;
	bool has_rung;
	Client clients[CLIENTS];
	Call calls[MAX_CALLS];
	uint64_t calls_sent;
	uint64_t calls_replied;
	int removing_count;
	ZklMessageName removing[ZKL_DELETES_AT_ONCE];

	/* What the checkers go by, counted outside the core. */
	int in_flight[CALL_KINDS];
	int64_t gathered_bytes;
	int drafts;
	int64_t bulk_credit_bytes;
	int backlog_reads;
} Instance;

/* A piece stands for its bytes: its address is the snapshot's number and the offset in it. */
typedef struct Snapshot
{
	int64_t taken_us;
	int len;
	ZklTopic topic;
} Snapshot;

typedef struct Gathered
{
	int snapshot;
	int len;
	bool is_mixed;
} Gathered;

typedef struct Totals
{
	long served;
	long silent;
	long cancelled;
	long faults;
} Totals;

typedef struct World
{
	uint64_t seed;
	uint64_t random;
	int64_t now_us;
	bool has_faults;
	bool is_healthy; /* nothing has gone wrong lately, so every peer must be heard */
	int latency_ms;
	int bulk_bytes;
	Instance instances[INSTANCES];
	Instance *running;
	int stored_count;
	Stored stored[MAX_STORED];
	int snapshot_count;
	Snapshot snapshots[200000];
} World;

extern World *world;
extern Totals totals;

extern int world_random(int below);
extern ZklText world_piece(int snapshot, int offset, int len);
extern int world_take_snapshot(ZklTopic topic, int len);

/* zookeeper.c */
extern const ZklMailboxIo zookeeper_calls;
extern void zookeeper_store(Stored stored);
extern void zookeeper_delete(const Stored *stored);
extern void zookeeper_answer_calls(Instance *instance);
extern void zookeeper_lose_calls(Instance *instance);

/* instance.c */
extern void instance_start(Instance *instance, uint64_t session);
extern void instance_disconnect(Instance *instance, int64_t for_us);
extern void instance_receive(Instance *instance, const ZklMessage *message);
extern void instance_ask(Instance *instance, Client *client, ZklQuestion question, int64_t for_us);
extern void instance_step(Instance *instance);

/* checkers.c: a failure prints the checker's name and the seed, and exits. */
extern void check(bool holds, const char *checker, const char *what);
extern void check_bounds(Instance *instance);
extern void check_post(Instance *instance, const Stored *posted);
extern void check_result(const Client *client, const ZklPeerQuery *query);
extern void check_drained(void);

#endif

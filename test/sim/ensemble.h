/*
 * ensemble.h
 *	  ZooKeeper's servers, their sessions and their connections to clients.
 */
#ifndef SIM_ENSEMBLE_H
#define SIM_ENSEMBLE_H

#include "tree.h"

typedef struct Connection Connection;
typedef struct Instance Instance;

typedef struct Touch
{
	struct Touch *next;
	Session *session;
} Touch;

typedef struct Server
{
	int index;
	Process process;
	bool serving;
	bool linked;	/* to the leader; a server that is cut off may still serve reads */
	int generation; /* of that link: what was under way on an older one is lost */
	int64_t applied_zxid;
	Touch *touched; /* sessions heard from since the leader's last ping */
	Connection *connections;
	Timer leave;
	Timer join;

	/* Wires. Pings and handshakes take only the first two, and so can pass writes and commits. */
	int64_t to_leader_us;
	int64_t from_leader_us;
	int64_t proposing_us;
	int64_t applying_us;
} Server;

struct Session
{
	Session *older;
	uint64_t id;
	Instance *instance;
	bool alive;
	bool was_closed; /* by its instance, after a crash */
	int64_t ended_zxid;
	int64_t ended_us;
	Server *server;		/* writes through any other are rejected */
	int64_t attempt_us; /* when the newest connection to get through was opened */
	Timer expiry;
};

typedef struct Watch
{
	struct Watch *next;
	Znode *node;
	bool on_children;
} Watch;

/* A call, and then its reply. */
typedef struct Message
{
	struct Message *next;
	Connection *connection;
	int generation;
	Op *ops;
	int op_count;

	ZklReply reply; /* without the queue, which the worker parses from the children */
	char **children;
	int64_t zxid;
} Message;

/* A watch event. */
typedef struct Notice
{
	Connection *connection;
	const Znode *node;
	bool deleted;
} Notice;

/* Either end may think it open long after the other has closed it. */
struct Connection
{
	Connection *next;
	Instance *instance;
	Server *server;
	Session *session; /* the one to resume, and after the handshake the one in use */
	int generation;
	int64_t opened_us;
	bool open; /* at the server */
	int64_t up_us;
	int64_t down_us;
	Message *pending; /* the first is a write that the rest wait for */
	Watch *watches;
};

typedef struct Ensemble
{
	Server servers[MAX_SERVERS];
	Server *leader; /* NULL during an election */
	Session *sessions;
	Timer election;
	int64_t tick_phase_us;
} Ensemble;

extern Ensemble ensemble;

/* ensemble.c */
extern void ensemble_reset(void);
extern void ensemble_commit(Transaction *txn);
extern void ensemble_touch(Server *server, Session *session);
extern void ensemble_handshake(Connection *connection);
extern void ensemble_propose(Message *message);
extern void ensemble_end_session(Session *session, Fate fate);

/* The server loses the leader now, stops serving once it notices, and comes back later. */
extern void ensemble_cut_off(Server *server, int64_t notices_us, int64_t returns_us);
extern void ensemble_lose_leader(int64_t noticed_by_us, int64_t elected_us);

/* connection.c */
extern Connection *connection_open(Instance *instance, Server *server, Session *session);
extern void connection_reply_to_handshake(Connection *connection);
extern void connection_send(Message *message);
extern void connection_hang_up(Connection *connection);
extern void connection_close(Connection *connection);
extern void connection_apply(Connection *connection, const Transaction *txn);

#endif

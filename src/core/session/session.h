/*
 * session.h
 *	  The worker's side of the core: what to send to ZooKeeper, and what came back.
 *
 * The worker calls zkl_session_plan after every event, and at the time that the function last
 * returned. It then sends each call that zkl_session_next_call gives it, and passes the replies to
 * zkl_session_reply in the same order. zkl_session_disconnected forgets all outstanding calls.
 */
#ifndef ZKL_CORE_SESSION_SESSION_H
#define ZKL_CORE_SESSION_SESSION_H

#include "core/lock/table.h"
#include "core/session/op.h"

#ifdef ZKL_SIMULATION
#define ZKL_BATCH_OPS 6
#define ZKL_LOCK_OPS 4
#define ZKL_RING_OPS 20
#else
#define ZKL_BATCH_OPS 256 /* a batch is sent once it has this many */
#define ZKL_LOCK_OPS 64	  /* the most that one lock adds to it */
#define ZKL_RING_OPS 4096
#endif

/* The most ops in a multi, with a rider. */
#define ZKL_MULTI_OPS (ZKL_BATCH_OPS + ZKL_LOCK_OPS + 1)

/*
 * An op of the core, whose path is yet to be built. It addresses a lock's directory, a node in that
 * directory, or "/" if it has no lock. The lock's key may be read without the table's lock until
 * the reply has come.
 */
typedef struct ZklLockOp
{
	ZklVerb verb;
	bool watch;
	int flags; /* the data of a create or set */
	ZklLock *lock;
	ZklTicket *ticket; /* valid while it still has this serial */
	uint64_t serial;
	char node[ZKL_NODE_NAME_SIZE]; /* empty for the directory; a create's lacks the number */
} ZklLockOp;

static inline bool
zkl_lock_op_is_on_directory(const ZklLockOp *op)
{
	return op->node[0] == '\0';
}

static inline bool
zkl_lock_op_removes_directory(const ZklLockOp *op)
{
	return op->verb == ZKL_VERB_DELETE && zkl_lock_op_is_on_directory(op);
}

typedef struct ZklCall
{
	uint64_t number;
	uint64_t first_op;
	int op_count;
	bool is_write;
	int64_t sent_us; /* or a little before */
	int64_t anchor_us;
} ZklCall;

typedef enum ZklSessionPhase
{
	ZKL_SESSION_DOWN,
	ZKL_SESSION_PROVING, /* until two writes have completed */
	ZKL_SESSION_READY
} ZklSessionPhase;

/* The state of one connection. It is private to the worker, and starts zeroed. */
typedef struct ZklSession
{
	ZklSessionPhase phase;
	bool standalone; /* the one server has applied whatever it has acknowledged */
	ZklProof proof;
	int writes_in_flight;
	int writes_replied;			 /* counts to 2 */
	uint64_t last_write;		 /* call number of the last write sent */
	uint64_t last_replied_write; /* call number of the last write that has had its reply */
	int64_t last_write_us;		 /* when the last write was sent */
	int64_t last_call_us;		 /* when the last call was sent */
	int64_t last_reply_us;
	int64_t fastest_write_us; /* from sending to the reply */
	int64_t gather_until_us;  /* until when a batch waits for the table's expected_tickets */
	bool wants_write;
	int wariness; /* see directory.h */

	int staged;
	int staged_bytes;
	ZklLockOp batch[ZKL_BATCH_OPS + ZKL_LOCK_OPS];

	uint64_t ops_replied;
	uint64_t ops_planned;
	ZklLockOp ops[ZKL_RING_OPS];
	uint64_t calls_replied;
	uint64_t calls_sent;
	uint64_t calls_planned;
	ZklCall calls[ZKL_RING_OPS];
} ZklSession;

/* A handshake that began at handshake_us has succeeded. */
extern void zkl_session_connected(ZklStep *step, ZklSession *session, uint64_t id,
								  int64_t timeout_us, int64_t handshake_us);

/*
 * Takes the zxid of a write made on this connection, which shows whether the server is standalone.
 */
extern void zkl_session_note_zxid(ZklSession *session, int64_t zxid);

/* Forgets the calls that await a reply, whose outcome is unknown. A new worker begins with this. */
extern void zkl_session_disconnected(ZklStep *step, ZklSession *session);

/* After a disconnect: the session has expired, or will never be used again. */
extern void zkl_session_ended(ZklStep *step);

/* Plans the calls that are due. Returns when it must be called again. */
extern int64_t zkl_session_plan(ZklStep *step, ZklSession *session);

/* Returns when to give up on a server that has not replied. Needs no lock on the table. */
extern int64_t zkl_session_stalls_at(const ZklTable *table, const ZklSession *session);

extern void zkl_session_reply(ZklStep *step, ZklSession *session, const ZklReply *reply);

/*
 * Watch events. The first means that a directory's children changed or the directory was deleted;
 * the second, that one of its nodes was changed or deleted.
 */
extern void zkl_session_directory_event(ZklStep *step, const ZklKey *key);
extern void zkl_session_node_event(ZklStep *step, const ZklKey *key, const char *node,
								   bool deleted);

static inline ZklCall *
zkl_session_next_call(ZklSession *session)
{
	if (session->calls_sent == session->calls_planned)
		return NULL;
	return &session->calls[session->calls_sent++ % ZKL_RING_OPS];
}

static inline ZklCall *
zkl_session_oldest_call(ZklSession *session)
{
	return &session->calls[session->calls_replied % ZKL_RING_OPS];
}

static inline ZklLockOp *
zkl_session_op(ZklSession *session, const ZklCall *call, int index)
{
	return &session->ops[(call->first_op + index) % ZKL_RING_OPS];
}

#endif

/*
 * instance.h
 *	  A PostgreSQL instance: the real core, and models of the processes that drive it.
 */
#ifndef SIM_INSTANCE_H
#define SIM_INSTANCE_H

#include "core/lock/request.h"
#include "core/replication/catch_up.h"
#include "ensemble.h"

typedef struct Bid Bid;

typedef enum BackendState
{
	BACKEND_IDLE,
	BACKEND_CROWDED,
	BACKEND_WAITING,
	BACKEND_AT_GATE,
	BACKEND_WANTS_TOKEN,
	BACKEND_CONFIRMING
} BackendState;

/* One call of a lock function. */
typedef struct Wish
{
	uint32_t locks; /* a bit for each */
	ZklMode mode;
	int permits;
	bool is_try;
	bool overtakes;
	bool skips_gate;
	int64_t linger_us;
	int64_t timeout_us; /* 0: none */
	int64_t cancel_us;	/* likewise */
} Wish;

/* The locks of a call that are asked for together: one, or a burst of deferred tries. */
typedef struct Round
{
	uint32_t locks; /* not taken yet */
	uint32_t unasked;
	bool is_burst;
	int64_t crowded_us; /* when it last found no room */
	int64_t pause_us;
} Round;

/* One call's wait for replication. */
typedef struct Gate
{
	Wish wish;
	bool is_upgrade;
	bool is_aside; /* it has given the grant back */
	int failures;
	int64_t called_us;
	int64_t began_us;
	uint64_t received; /* by a standby, when an upstream last came or went */
	ZklCatchUp catch_up;
	Timer poll;
} Gate;

typedef struct Backend
{
	ZklOwner owner; /* first, so that the core's wake-up finds the rest */
	Instance *instance;
	char name[4];
	uint32_t database;
	Process process;
	Timer latch;
	Timer alarm;
	BackendState state;
	bool terminated; /* and not gone yet */
	int requests_left;
	Wish wish; /* its locks are those still to take */
	Round round;
	int64_t called_us;
	Bid *asked[MAX_LOCKS];
	Bid *held[MAX_LOCKS];
	Bid *returning; /* bids that end when the current call returns */
	ZklOutcome last_outcome;
	Gate gate;
} Backend;

typedef struct Worker
{
	Process process;
	Timer latch;
	Timer alarm;
	Connection *connection;
	bool connected;
	int next_server;
	int64_t attempt_us; /* by the instance's clock */
	Session *saved;
	ZklSession *session;
	uint32_t unswept; /* a bit for each lock */

	/* For the checkers. */
	int turns;
	int calls;
	int multis; /* other than beats */
	int failed_multis;
} Worker;

struct Instance
{
	char name;
	bool running;
	bool has_connected; /* a first connection has no earlier one's creates to sweep for */
	int64_t clock_offset_us;
	int clock_rate; /* in thousandths */
	int64_t mute_until_us[MAX_SERVERS];
	int64_t deaf_until_us[MAX_SERVERS];
	int64_t started_us;
	ZklTable *table;
	uint64_t committed_lsn; /* the last commit under a lock */
	bool is_stalled;		/* the last wait for replication gave way */
	Timer start;
	Session *crashed; /* the session to close after recovery */
	Process watchdog;
	Timer watchdog_alarm;
	Worker worker;
	Backend backends[MAX_BACKENDS];
};

extern Instance instances[MAX_INSTANCES];
extern ZklKey lock_keys[MAX_LOCKS];

#define DIRECTORY_LEN 4 /* "/r/0" */

#define EACH_INSTANCE(each)                                                                        \
	for (Instance *each = instances; each < instances + setup.instances; each++)
#define EACH_BACKEND(each, instance)                                                               \
	for (Backend *each = (instance)->backends; each < (instance)->backends + setup.backends; each++)

/* instance.c */
extern void instances_reset(void);
extern int64_t instance_clock(const Instance *instance);
extern int64_t instance_true_time(const Instance *instance, int64_t clock_us);
extern ZklStep instance_begin_step(Instance *instance);
extern void instance_end_step(Instance *instance, const ZklStep *step);
extern void instance_crash(Instance *instance, int64_t restarts_us, bool closes_session);
extern void instance_close_orphan(Instance *instance);
extern void latch_set(Timer *latch);

/* worker.c */
extern void worker_start(Instance *instance);
extern void worker_stop(Instance *instance);
extern void worker_sweep(Instance *instance);
extern void worker_end_idle_tickets(void *subject);
extern void worker_take_handshake(void *subject);
extern void worker_take_close(void *subject);
extern void worker_take_reply(void *subject);
extern void worker_take_notice(void *subject);

/* backend.c: the actions are for an idle backend. */
extern void backend_start(Backend *backend);
extern void backend_crash(Backend *backend);
extern void backend_wake(ZklStep *step, ZklOwner *owner);
extern void backend_terminate(Backend *backend);
extern void backend_record_outcomes(const Backend *backend);
extern void backend_drop(Backend *backend, Bid **slot);
extern void backend_cancel(Backend *backend);
extern void backend_finish_call(Backend *backend);
extern void backend_release(Backend *backend, uint32_t locks);
extern void backend_downgrade(Backend *backend, int lock);
extern void backend_want_token(Backend *backend, int lock);
extern void backend_commit(Backend *backend, uint32_t released_locks);
extern uint32_t backend_held_locks(const Backend *backend);

/* acquire.c */
extern void backend_ask(Backend *backend, const Wish *wish);
extern void backend_ask_again(Backend *backend, const Wish *wish);
extern void acquire_go_on(Backend *backend);
extern void acquire_ring(Backend *backend);

/* workload.c */
extern int64_t workload_delay_us(void);
extern void workload_act(Backend *backend);

#endif

/*
 * state.h
 *	  All that zklock keeps in shared memory.
 *
 * No process holds two of these locks at once. The watchdog waits for none of them.
 */
#ifndef ZKL_SHARED_STATE_H
#define ZKL_SHARED_STATE_H

#include "shared/slot.h"
#include "shared/status.h"

/* A background process of ours. Written by that process. */
typedef struct ZklProcess
{
	_Atomic(Latch *) latch; /* NULL while it is not running */
	_Atomic bool has_started;
} ZklProcess;

typedef struct ZklShared
{
	LWLock *table_lock;
	LWLock *call_lock;
	LWLock *status_lock;
	ZklTable *table;
	ZklProcess worker;
	ZklProcess watchdog;
	_Atomic int64 watchdog_wakes_us; /* the watchdog's: when it will next wake */
	ZklStatusBoard status;
	_Atomic uint32 roots_generation; /* the worker's: it changes when the known roots are dropped */
	dlist_head queued_calls;		 /* under the call lock */
	_Atomic bool has_queued_calls;
	ZklCounters counters; /* the worker's */

	/* The worker's: when a peer query or a bulk read last made progress. */
	_Atomic int64 reads_advanced_us;

	/* Any process sets these three, and the worker clears them. */
	_Atomic bool wants_detection;
	_Atomic bool has_long_wait; /* one that only PostgreSQL's lock waits could put in a cycle */
	_Atomic bool wants_holders;

	_Atomic bool has_slow_exits; /* the watchdog sets it, and the worker clears it */

	/* Set by the worker when it starts a settler, and cleared by zkl_note_doubt. */
	_Atomic bool doubts_are_seen_to;

	/* The end of the last commit under a lock, in the WAL. Any process raises it. */
	_Atomic uint64 committed_lsn;

	int slot_count;
	ZklSlot slots[FLEXIBLE_ARRAY_MEMBER];
} ZklShared;

/* NULL unless the library was preloaded. */
extern ZklShared *zkl_shared;

/*
 * Adds the memory of one other feature, whose header the lock may not include. init gets it zeroed.
 * Call this exactly once, before zkl_state_request.
 */
extern void zkl_state_add_area(const char *name, Size size, void (*init)(void *memory));
extern void zkl_state_request(void);

/* A clock that never jumps, and keeps counting while the machine is suspended. */
extern int64 zkl_now_us(void);

/* For a latch wait: -1 for ZKL_NEVER, else rounded up. */
extern long zkl_wait_ms(int64 now_us, int64 until_us);

extern void zkl_process_wake(ZklProcess *process);

/* Have both the worker and the watchdog ever run? */
extern bool zkl_workers_have_started(void);

/* Has a settler look at the jobs that are in doubt, soon. */
extern void zkl_note_doubt(void);

/* Raises committed_lsn to the end of a commit under a lock. */
extern void zkl_note_commit(uint64 end_lsn);

/* Has the worker found this root fit for use? */
extern bool zkl_root_is_known(const char *root);

/* Locks the table for one passage through the core. Nothing may throw until zkl_step_end. */
extern ZklStep *zkl_step_begin(void);
extern void zkl_step_end(void);

#endif

/*
 * state.c
 *	  Sets up shared memory, and brackets each use of the core with the table's lock.
 */
#include "postgres.h"

#include <time.h>

#include "storage/shmem.h"

#include "core/check.h"
#include "shared/compat.h"
#include "shared/settings.h"
#include "shared/state.h"

#define TRANCHE "zklock"
#define SPARE_ENTRIES 3500
#define DEFERRED_WAKES 64

ZklShared *zkl_shared;

static void (*previous_request_hook)(void);
static shmem_startup_hook_type previous_startup_hook;

static struct
{
	const char *name;
	Size size;
	void (*init)(void *memory);
} area;

static ZklStep step;
static Latch *to_wake[DEFERRED_WAKES];
static int to_wake_count;

static Size
shared_size(void)
{
	return add_size(offsetof(ZklShared, slots), mul_size(zkl_max_backends(), sizeof(ZklSlot)));
}

static Size
table_size(void)
{
	return zkl_table_size(zkl_settings.max_locks, SPARE_ENTRIES);
}

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(add_size(shared_size(), add_size(table_size(), area.size)));
	RequestNamedLWLockTranche(TRANCHE, 3);
}

/* Runs in the postmaster alone, and again after a crash. */
static void
init_memory(void)
{
	LWLockPadded *locks = GetNamedLWLockTranche(TRANCHE);
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	zkl_shared = ShmemInitStruct("zklock backends", shared_size(), &found);
	memset(zkl_shared, 0, shared_size());
	zkl_shared->table = zkl_table_init(ShmemInitStruct("zklock table", table_size(), &found),
									   zkl_settings.max_locks, SPARE_ENTRIES);
	area.init(memset(ShmemInitStruct(area.name, area.size, &found), 0, area.size));
	zkl_shared->table_lock = &locks[0].lock;
	zkl_shared->call_lock = &locks[1].lock;
	zkl_shared->status_lock = &locks[2].lock;
	dlist_init(&zkl_shared->queued_calls);
	zkl_shared->slot_count = zkl_max_backends();
	for (int i = 0; i < zkl_shared->slot_count; i++)
	{
		LWLockInitialize(&zkl_shared->slots[i].pid_lock, locks[0].lock.tranche);
		zkl_shared->slots[i].hold_deadline_us = ZKL_NEVER;
	}
}

void
zkl_state_add_area(const char *name, Size size, void (*init)(void *memory))
{
	ZKL_CHECK(area.name == NULL);
	area.name = name;
	area.size = size;
	area.init = init;
}

void
zkl_state_request(void)
{
	ZKL_HOOK_SHMEM_REQUEST(previous_request_hook, request_memory);
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = init_memory;
}

/* The table cannot be trusted any more. A restart ends every holder. */
void
zkl_check_failed(const char *condition, const char *file, int line)
{
	elog(PANIC, "zklock check \"%s\" failed at %s:%d", condition, file, line);
	abort();
}

int64
zkl_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * ZKL_SECOND + now.tv_nsec / 1000;
}

long
zkl_wait_ms(int64 now_us, int64 until_us)
{
	if (until_us == ZKL_NEVER)
		return -1;
	return until_us <= now_us ? 0 : Min((until_us - now_us + ZKL_MS - 1) / ZKL_MS, PG_INT32_MAX);
}

void
zkl_process_wake(ZklProcess *process)
{
	Latch *latch = process->latch;

	if (latch != NULL && latch != MyLatch)
		SetLatch(latch);
}

bool
zkl_workers_have_started(void)
{
	return zkl_shared->worker.has_started && zkl_shared->watchdog.has_started;
}

void
zkl_note_doubt(void)
{
	zkl_shared->doubts_are_seen_to = false;
	zkl_process_wake(&zkl_shared->worker);
}

void
zkl_note_commit(uint64 end_lsn)
{
	uint64 known = zkl_shared->committed_lsn;

	while (known < end_lsn &&
		   !atomic_compare_exchange_weak(&zkl_shared->committed_lsn, &known, end_lsn))
		continue;
}

bool
zkl_root_is_known(const char *root)
{
	const ZklStatusBoard *status = &zkl_shared->status;
	bool known = false;

	LWLockAcquire(zkl_shared->status_lock, LW_SHARED);
	for (uint64 i = 0; i < Min(status->roots_added, ZKL_KNOWN_ROOTS) && !known; i++)
		known = strcmp(status->roots[i], root) == 0;
	LWLockRelease(zkl_shared->status_lock);
	return known;
}

/*
 * Defers the wake-up to the end of the step: a backend woken now would only block on the table's
 * lock.
 */
static void
wake_later(ZklStep *ignored, ZklOwner *owner)
{
	Latch *latch = ZKL_CONTAINER(ZklSlot, owner, owner)->latch;

	if (latch == MyLatch || (to_wake_count > 0 && to_wake[to_wake_count - 1] == latch))
		return;
	if (to_wake_count < DEFERRED_WAKES)
		to_wake[to_wake_count++] = latch;
	else
		SetLatch(latch);
}

ZklStep *
zkl_step_begin(void)
{
	LWLockAcquire(zkl_shared->table_lock, LW_EXCLUSIVE);
	step = (ZklStep){.table = zkl_shared->table, .now_us = zkl_now_us(), .wake = wake_later};
	return &step;
}

void
zkl_step_end(void)
{
	LWLockRelease(zkl_shared->table_lock);
	for (int i = 0; i < to_wake_count; i++)
		SetLatch(to_wake[i]);
	to_wake_count = 0;
	if (step.wake_watchdog)
		zkl_process_wake(&zkl_shared->watchdog);
	if (step.wake_worker)
		zkl_process_wake(&zkl_shared->worker);
}

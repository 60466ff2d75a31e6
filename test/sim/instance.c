/*
 * instance.c
 *	  An instance's clock, shared memory and watchdog, and its crashes.
 */
#include <stdlib.h>
#include <string.h>

#include "checkers.h"
#include "replicas.h"

Instance instances[MAX_INSTANCES];
ZklKey lock_keys[MAX_LOCKS];

int64_t
instance_clock(const Instance *instance)
{
	return instance->clock_offset_us + sim.now_us * instance->clock_rate / 1000;
}

int64_t
instance_true_time(const Instance *instance, int64_t clock_us)
{
	if (clock_us == ZKL_NEVER)
		return ZKL_NEVER;
	return ((clock_us - instance->clock_offset_us) * 1000 + instance->clock_rate - 1) /
		   instance->clock_rate;
}

void
latch_set(Timer *latch)
{
	timer_hasten(latch, sim.now_us + sim_between(1, setup.hop_us));
}

ZklStep
instance_begin_step(Instance *instance)
{
	return (ZklStep){
		.table = instance->table, .now_us = instance_clock(instance), .wake = backend_wake};
}

void
instance_end_step(Instance *instance, const ZklStep *step)
{
	if (step->wake_worker)
		latch_set(&instance->worker.latch);
	if (step->wake_watchdog)
		latch_set(&instance->watchdog_alarm);
}

static void
run_watchdog(void *subject)
{
	Instance *instance = subject;
	ZklLease *lease = &instance->table->lease;
	int64_t now_us = instance_clock(instance);
	int64_t next_us = now_us + setup.timeout_us / 8;

	if (lease->watchdog_until_us <= now_us)
		latch_set(&instance->worker.latch);
	lease->watchdog_until_us = now_us + setup.timeout_us / 4;
	EACH_BACKEND(backend, instance)
	{
		if (zkl_owner_has_lost(instance->table, &backend->owner, now_us))
			backend_terminate(backend);
	}
	if (zkl_lease_deadline(lease) > now_us)
		next_us = zkl_earlier(next_us, zkl_lease_deadline(lease));
	timer_set(&instance->watchdog_alarm, instance_true_time(instance, next_us));
}

/* If that fails, it expires by itself. */
void
instance_close_orphan(Instance *instance)
{
	if (instance->crashed != NULL && instance->crashed->alive && ensemble.leader != NULL)
	{
		instance->crashed->was_closed = true;
		ensemble_end_session(instance->crashed, FATE_EXPIRED);
	}
	instance->crashed = NULL;
}

static void
start(void *subject)
{
	Instance *instance = subject;
	size_t size = zkl_table_size(setup.max_requests, setup.spare);

	/* The core must not count on zeroed memory. */
	memset(instance->table, 0xA5, size);
	zkl_table_init(instance->table, setup.max_requests, setup.spare);
	instance->table->chroot_len = setup.chroot_len;
	instance->running = true;
	instance->started_us = sim.now_us;
	instance->is_stalled = false;
	replicas_start(instance);
	positions_start_instance(instance);
	if (!replicas_exist_for(instance))
		instance_close_orphan(instance);
	worker_start(instance);
	timer_set(&instance->watchdog_alarm, sim.now_us);
	EACH_BACKEND(backend, instance)
	{
		backend_start(backend);
	}
}

void
instance_crash(Instance *instance, int64_t restarts_us, bool closes_session)
{
	instance->running = false;
	for (int lock = 0; lock < setup.locks; lock++)
		ledger_orphan(instance, lock);
	EACH_BACKEND(backend, instance)
	{
		backend_crash(backend);
	}
	worker_stop(instance);
	replicas_crash(instance);
	instance->crashed = closes_session ? instance->worker.saved : NULL;
	instance->worker.saved = NULL;
	timer_set(&instance->watchdog_alarm, ZKL_NEVER);
	timer_set(&instance->start, restarts_us);
}

static void
reset(Instance *instance, char name)
{
	ZklSession *session = instance->worker.session;

	/* From malloc, so that the sanitizer knows where they end. */
	free(instance->table);
	*instance = (Instance){.name = name};
	instance->table = malloc(zkl_table_size(setup.max_requests, setup.spare));
	instance->worker.session = session != NULL ? session : malloc(sizeof(ZklSession));
	instance->worker.next_server = (int) sim_between(0, setup.servers - 1);
	instance->clock_offset_us = sim_between(ZKL_MS, 1000 * ZKL_SECOND);
	instance->clock_rate =
		(int) (sim_chance(50) ? sim_between(900, 1100) : 900 + 200 * sim_between(0, 1));
	timer_init(&instance->start, NULL, start, instance);
	timer_init(&instance->watchdog_alarm, &instance->watchdog, run_watchdog, instance);
	EACH_BACKEND(backend, instance)
	{
		backend->instance = instance;
		backend->name[0] = name;
		backend->name[1] = (char) ('1' + (backend - instance->backends));
		backend->database = SUBSCRIBED_DATABASE + (backend - instance->backends) % setup.databases;
		backend->requests_left =
			setup.has_visitors && instance != instances ? (int) sim_between(0, 1) : setup.requests;
	}
	start(instance);
}

void
instances_reset(void)
{
	for (int lock = 0; lock < setup.locks; lock++)
		zkl_key_init(&lock_keys[lock], "/r", 2, &"0123456789"[lock], 1);
	EACH_INSTANCE(instance)
	{
		reset(instance, (char) ('a' + (instance - instances)));
	}
}

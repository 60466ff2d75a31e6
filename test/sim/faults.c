/*
 * faults.c
 *	  Injects faults, and tells the checkers how long each may be felt.
 */
#include <string.h>

#include "checkers.h"
#include "faults.h"
#include "replicas.h"

typedef struct Fault
{
	const char *name;
	void (*inject)(const Strike *strike);
	bool disturbs; /* it can delay messages or processes */
	bool tests_lease;
} Fault;

static int faults_left;
static int pending;

static void
delay(int64_t *wire_us, const Strike *strike)
{
	*wire_us = zkl_later(*wire_us, strike->until_us);
}

/* Whatever is under way is lost: calls, replies or both. */
static void
drop_connection(const Strike *strike)
{
	Connection *connection = strike->instance->worker.connection;

	if (connection == NULL)
		return;
	if (sim_chance(50))
		connection_close(connection);
	else
		sim_at(sim.now_us, &strike->instance->worker.process, worker_take_close, connection);
}

static void
mute(const Strike *strike)
{
	delay(&strike->instance->mute_until_us[strike->server->index], strike);
}

static void
deafen(const Strike *strike)
{
	delay(&strike->instance->deaf_until_us[strike->server->index], strike);
}

static void
partition(const Strike *strike)
{
	for (int i = 0; i < setup.servers; i++)
	{
		delay(&strike->instance->mute_until_us[i], strike);
		delay(&strike->instance->deaf_until_us[i], strike);
	}
}

/* The instance reaches only its own server, and that cannot reach the leader. */
static void
isolate(const Strike *strike)
{
	for (int i = 0; i < setup.servers; i++)
	{
		if (i != strike->server->index || strike->server == ensemble.leader)
			delay(&strike->instance->mute_until_us[i], strike);
	}
	if (strike->server != ensemble.leader)
		delay(&strike->server->to_leader_us, strike);
}

static void
lag_reads(const Strike *strike)
{
	delay(&strike->server->applying_us, strike);
}

static void
lag_writes(const Strike *strike)
{
	delay(&strike->server->proposing_us, strike);
}

static void
lag_follower(const Strike *strike)
{
	delay(&strike->server->from_leader_us, strike);
}

/* The next server that the instance tries is behind. */
static void
move_to_laggard(const Strike *strike)
{
	delay(&ensemble.servers[strike->instance->worker.next_server % setup.servers].applying_us,
		  strike);
	drop_connection(strike);
}

static void
pause_server(const Strike *strike)
{
	process_pause(&strike->server->process, strike->until_us);
}

static void
lose_leader(const Strike *strike)
{
	int64_t noticed_by_us = setup.servers > 1 && sim_chance(50) ? strike->until_us : sim.now_us;

	ensemble_lose_leader(noticed_by_us, sim_between(sim.now_us, strike->until_us));
}

static void
lose_server(const Strike *strike)
{
	if (strike->server == ensemble.leader)
		lose_leader(strike);
	else
		ensemble_cut_off(strike->server, sim_chance(50) ? sim.now_us : strike->until_us,
						 strike->until_us);
}

static void
pause_worker(const Strike *strike)
{
	process_pause(&strike->instance->worker.process, strike->until_us);
}

static void
restart_worker(const Strike *strike)
{
	worker_stop(strike->instance);
	worker_start(strike->instance);
	if (sim_chance(50))
		pause_worker(strike);
}

static void
pause_watchdog(const Strike *strike)
{
	process_pause(&strike->instance->watchdog, strike->until_us);
}

static void
pause_backend(const Strike *strike)
{
	process_pause(&strike->backend->process, strike->until_us);
}

static void
pause_instance(const Strike *strike)
{
	pause_worker(strike);
	pause_watchdog(strike);
	EACH_BACKEND(backend, strike->instance)
	{
		process_pause(&backend->process, strike->until_us);
	}
}

static void
crash(const Strike *strike)
{
	instance_crash(strike->instance, strike->until_us, sim_chance(70));
}

static void
remove_stray(void *subject)
{
	Znode *stray = subject;
	Transaction *txn = tree_begin();

	pending--;
	if (stray->fate == FATE_ALIVE)
		tree_delete(txn, stray, FATE_DELETED);
	ledger_note_change(stray->lock);
	ensemble_commit(txn);
}

static void
add_stray(const Strike *strike)
{
	Transaction *txn;

	if (tree_find(strike->lock, "", LATEST) == NULL || tree_find(strike->lock, "notes", LATEST))
		return;
	txn = tree_begin();
	pending++;
	sim_at(zkl_earlier(strike->until_us, sim.now_us + 2 * ZKL_SECOND), NULL, remove_stray,
		   tree_create(txn, strike->lock, "notes", ""));
	ensemble_commit(txn);
}

static void
deny(const Strike *strike)
{
	delay(&tree.denied_until_us[strike->lock], strike);
}

static void
sweep(const Strike *strike)
{
	worker_sweep(strike->instance);
}

static void
hold_up_feeds(const Strike *strike, LinkStage stage)
{
	EACH_LINK(link)
	{
		if (link->to == strike->instance)
			delay(&link->wires_us[stage], strike);
	}
}

static void
stop_link(const Strike *strike)
{
	hold_up_feeds(strike, STAGE_SEND);
}

static void
stop_apply(const Strike *strike)
{
	hold_up_feeds(strike, STAGE_APPLY);
}

static void
stop_reports(const Strike *strike)
{
	hold_up_feeds(strike, STAGE_REPORT);
}

/* So many at the end of the list need a link to strike. */
#define LINK_FAULTS 3

static const Fault faults[] = {
	{"drop-connection", drop_connection, true, true},
	{"mute", mute, true, true},
	{"deafen", deafen, true, true},
	{"partition", partition, true, true},
	{"isolate", isolate, true, true},
	{"lag-reads", lag_reads, true, false},
	{"lag-writes", lag_writes, true, false},
	{"lag-follower", lag_follower, true, true},
	{"move-to-laggard", move_to_laggard, true, false},
	{"pause-server", pause_server, true, true},
	{"lose-leader", lose_leader, true, true},
	{"lose-server", lose_server, true, true},
	{"wipe", tamper_wipe, true, false},
	{"pause-worker", pause_worker, true, true},
	{"restart-worker", restart_worker, true, false},
	{"pause-watchdog", pause_watchdog, true, false},
	{"pause-backend", pause_backend, true, false},
	{"pause-instance", pause_instance, true, true},
	{"crash", crash, true, false},
	{"deny", deny, true, false},
	{"delete-ticket", tamper_delete_ticket, false, false},
	{"delete-directory", tamper_delete_directory, false, false},
	{"add-stray", add_stray, false, false},
	{"sweep", sweep, false, false},
	{"stop-link", stop_link, true, false},
	{"stop-apply", stop_apply, true, false},
	{"stop-reports", stop_reports, true, false},
};

static void
inject(const Fault *fault, Backend *backend, int lock, int64_t lasts_us)
{
	Instance *instance = backend->instance;
	const Connection *connection = instance->worker.connection;
	Server *server = connection != NULL ? connection->server : &ensemble.servers[0];
	Strike strike = {backend, instance, server, lock, sim.now_us + lasts_us};

	if (!instance->running)
		return;
	TRACE("FAULT %s at %s, server %d, lock %d, for %d ms", fault->name, backend->name,
		  server->index, lock, (int) (lasts_us / ZKL_MS));
	ledger.needs_sweep = true;
	check_note_stimulus();

	/* Afterwards a session may have to expire, and a backend's wait for a release to run out. */
	if (fault->disturbs)
		ledger.disturbed_until_us =
			zkl_later(ledger.disturbed_until_us,
					  strike.until_us + setup.timeout_us + 2 * setup.tick_time_us + 2 * ZKL_SECOND);
	fault->inject(&strike);
}

bool
faults_inject(const char *name, Backend *backend, int lock, int64_t lasts_us)
{
	for (int i = 0; i < LENGTH(faults); i++)
	{
		if (strcmp(faults[i].name, name) == 0)
		{
			inject(&faults[i], backend, lock, lasts_us);
			return true;
		}
	}
	return false;
}

static int64_t
draw_duration_us(void)
{
	if (setup.aims_at_lease || sim_chance(8))
		return sim_between(setup.timeout_us / 8, 3 * setup.timeout_us / 2);
	return sim_between(1, sim_chance(70) ? 100 * setup.hop_us : 3 * ZKL_SECOND);
}

static bool
is_wanted(int kind)
{
	if (kind >= LENGTH(faults) - LINK_FAULTS)
		return link_count > 0 && !setup.only_tampers;
	if (setup.aims_at_lease)
		return faults[kind].tests_lease;
	if (setup.only_tampers)
		return !faults[kind].disturbs;
	return setup.fault_kinds >> kind & 1 || sim_chance(1);
}

static void
inject_any(void *subject)
{
	int lock = (int) sim_between(0, setup.locks - 1);
	int kind;

	do
		kind = (int) sim_between(0, LENGTH(faults) - 1);
	while (!is_wanted(kind));
	pending--;
	if (!setup.only_tampers && sim_chance(setup.crash_share))
		faults_inject("crash", subject, lock, draw_duration_us());
	else
		inject(&faults[kind], subject, lock, draw_duration_us());
}

void
faults_tempt(Backend *backend)
{
	int64_t within_us = 15 * setup.hop_us;

	if (faults_left == 0 || !sim_chance(setup.aims_at_lease ? 60 : 25))
		return;
	if (setup.aims_at_lease ? sim_chance(70) : sim_chance(setup.slow_share))
		within_us = setup.slow_us / 2;
	faults_left--;
	pending++;
	sim_at(sim.now_us + sim_between(0, within_us), NULL, inject_any, backend);
}

void
faults_reset(void)
{
	faults_left = setup.faults;
	pending = 0;
}

bool
faults_are_pending(void)
{
	return pending > 0;
}

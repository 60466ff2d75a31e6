/*
 * ensemble.c
 *	  Asks every other address in zklock.hosts whether it has this connection's nonce.
 *
 * Servers that are not one ensemble could each grant the same lock. So grants pause on each new
 * connection until the other servers have been compared, and for as long as two are known to
 * differ. A server that is down, or silent for seconds, does not prolong the pause; it is asked
 * again until it replies.
 */
#include "postgres.h"

#include "worker/ensemble/ensemble.h"
#include "worker/ensemble/nonce.h"
#include "worker/ensemble/split.h"
#include "worker/lock/core_io.h"
#include "worker/lock/roots.h"
#include "worker/zookeeper/client.h"
#include "worker/zookeeper/comparison.h"
#include "worker/zookeeper/connection.h"
#include "worker/zookeeper/servers.h"

/*
 * How long grants wait for a name look-up; and, when a session only reconnects, for the
 * comparisons.
 */
#define RESOLVER_PATIENCE_US (5 * ZKL_SECOND)
#define PATIENCE_US ZKL_SECOND
#define PATIENCE_ROUND_TRIPS 4

#define RETRY_US ZKL_SECOND
#define RETRY_DOUBLINGS 3
#define CHECK_GAP_US (500 * ZKL_MS)
#define RESOLVER_POLL_US (2 * ZKL_MS)

typedef struct Target
{
	ZklServerReport report;
	ZklComparison *comparison;
	uint64 nonce;	  /* number of the nonce that the server is asked for; 0 for none */
	bool lacks_nonce; /* proves nothing until our own server is found to still have the nonce */
	bool has_verdict; /* is the report's verdict from the current round? */
	int retries;
	int64 due_us;
} Target;

static Target targets[ZKL_SERVERS_MAX];
static int target_count;
static bool is_list_final;
static int64 round_began_us;
static int64 listed_us;
static int64 relist_us = ZKL_NEVER;

static uint64 seen_connection;
static bool is_pausing;
static int64 pause_ends_us;

static uint64 check; /* the backends' check that this round serves; 0 for none */
static int64 next_check_us;

static Target *
find(const ZklServer *server)
{
	for (int i = 0; i < target_count; i++)
		if (zkl_server_equal(&targets[i].report.server, server))
			return &targets[i];
	return NULL;
}

static bool
has_others(void)
{
	return target_count > 1 || find(zkl_connection_server()) == NULL;
}

static void
stop_comparison(Target *target)
{
	if (target->comparison != NULL)
		zkl_comparison_end(target->comparison);
	target->comparison = NULL;
	target->lacks_nonce = false;
}

/* Brings the targets in line with the addresses that the hosts have now. */
static void
relist(int64 now_us)
{
	ZklServer *servers = palloc(ZKL_SERVERS_MAX * sizeof(ZklServer));
	int count = zkl_servers_list(servers, &is_list_final);
	Target *updated = palloc0(sizeof(targets));

	for (int i = 0; i < count; i++)
	{
		Target *known = find(&servers[i]);

		updated[i] = known != NULL ? *known : (Target){.report.server = servers[i]};
		if (known != NULL)
			known->comparison = NULL;
		if (servers[i].address[0] == '\0')
			updated[i].report.server = servers[i];
	}
	for (int i = 0; i < target_count; i++)
		stop_comparison(&targets[i]);
	memcpy(targets, updated, sizeof(targets));
	target_count = count;
	pfree(updated);
	pfree(servers);

	/* Nothing signals the end of a look-up, so poll for it. */
	relist_us = is_list_final ? ZKL_NEVER : now_us + RESOLVER_POLL_US + (now_us - listed_us) / 4;
}

static void
begin_round(int64 now_us)
{
	zkl_servers_refresh();
	round_began_us = listed_us = now_us;
	relist(now_us);
	relist_us = zkl_earlier(relist_us, now_us + RETRY_US); /* for the look-ups just begun */
	for (Target *target = targets; target < targets + target_count; target++)
	{
		stop_comparison(target);
		target->has_verdict = false;
		target->retries = 0;
		target->due_us = 0;
	}
}

static void
give_verdict(Target *target, ZklServerVerdict verdict, int64 now_us)
{
	stop_comparison(target);
	target->report.verdict = verdict;
	target->has_verdict = true;
	target->due_us = verdict == ZKL_SERVER_OURS
						 ? ZKL_NEVER
						 : now_us + (RETRY_US << Min(target->retries, RETRY_DOUBLINGS));
	target->retries++;

	/* The server may come back at another address. */
	if (verdict == ZKL_SERVER_DOWN)
		relist_us = zkl_earlier(relist_us, target->due_us);
}

static void
take_result(Target *target, ZklComparisonResult result, int64 now_us)
{
	if (result == ZKL_COMPARISON_FAILED)
		give_verdict(target, ZKL_SERVER_DOWN, now_us);
	else if (target->nonce == 0)
		give_verdict(target, ZKL_SERVER_UP, now_us);
	else if (result == ZKL_COMPARISON_FOUND)
	{
		give_verdict(target, ZKL_SERVER_OURS, now_us);
		zkl_split_note_same(&target->report.server);
	}
	else
	{
		stop_comparison(target);
		target->lacks_nonce = true;
		if (target->nonce == zkl_nonce_number())
			zkl_nonce_verify();
	}
}

/*
 * Advances the comparison with one server. Returns when to call it again, unless it only waits for
 * a reply on the session's connection.
 */
static int64
advance_target(Target *target, int64 now_us)
{
	ZklServer *server = &target->report.server;
	bool is_ready = zkl_connection_is_ready();
	const char *nonce = is_ready ? zkl_nonce_path() : NULL;
	bool asks_without_nonce =
		check != 0 && !target->has_verdict && (!is_ready || zkl_nonce_is_refused());

	if (target->lacks_nonce && nonce != NULL && target->nonce == zkl_nonce_number())
	{
		give_verdict(target, ZKL_SERVER_FOREIGN, now_us);
		zkl_split_note_foreign(server);
	}
	else if (target->comparison == NULL && target->due_us <= now_us)
	{
		if (server->address[0] == '\0')
			give_verdict(target, ZKL_SERVER_DOWN, now_us);
		else if (is_ready && zkl_server_equal(server, zkl_connection_server()))
			give_verdict(target, ZKL_SERVER_OURS, now_us);
		else if (nonce != NULL || asks_without_nonce)
		{
			target->lacks_nonce = false;
			target->nonce = nonce != NULL ? zkl_nonce_number() : 0;
			target->comparison =
				zkl_comparison_start(server->address, nonce != NULL ? nonce : "/", now_us);
		}
	}
	if (target->comparison != NULL)
	{
		ZklComparisonResult result =
			zkl_comparison_work(target->comparison, now_us, server->problem);

		if (result == ZKL_COMPARISON_PENDING)
			return zkl_comparison_due_us(target->comparison, now_us);
		take_result(target, result, now_us);
		return now_us;
	}
	return target->due_us > now_us ? target->due_us : ZKL_NEVER;
}

static int
count_verdicts(ZklServerVerdict verdict)
{
	int count = 0;

	for (const Target *target = targets; target < targets + target_count; target++)
		count += target->has_verdict && target->report.verdict == verdict;
	return count;
}

static bool
awaits_look_up(int64 now_us)
{
	return !is_list_final && now_us < round_began_us + RESOLVER_PATIENCE_US;
}

/* Ends the pause in grants once enough servers have been compared. Returns when to look again. */
static int64
review_pause(int64 now_us)
{
	int ours = count_verdicts(ZKL_SERVER_OURS);
	int judged = ours + count_verdicts(ZKL_SERVER_DOWN) + count_verdicts(ZKL_SERVER_FOREIGN);

	/*
	 * When a session only reconnects, one other server with the nonce is enough to show that our
	 * server has not left its ensemble.
	 */
	bool is_reconnect = zkl_saved->compared_session == zkl_saved->id;
	bool is_corroborated = is_reconnect && ours > 1;

	if (!is_pausing || !zkl_connection_is_ready())
		return ZKL_NEVER;
	if (is_reconnect && pause_ends_us == ZKL_NEVER && zkl_nonce_path() != NULL)
		pause_ends_us = now_us + PATIENCE_US + PATIENCE_ROUND_TRIPS * zkl_session->fastest_write_us;
	if (!is_corroborated && (judged < target_count || awaits_look_up(now_us)) &&
		now_us < pause_ends_us)
		return pause_ends_us;
	is_pausing = false;
	zkl_saved->compared_session = zkl_saved->id;
	for (const Target *target = targets; target < targets + target_count; target++)
		if (!target->has_verdict || target->report.verdict == ZKL_SERVER_DOWN)
			zkl_split_note_passed_over(&target->report.server);
	return ZKL_NEVER;
}

static void
begin_connection(int64 now_us)
{
	seen_connection = zkl_connection_number();
	zkl_nonce_forget();
	begin_round(now_us);
	zkl_split_note_session();
	is_pausing = has_others();
	pause_ends_us = ZKL_NEVER;
}

static int64
check_due_us(void)
{
	const ZklStatusBoard *status = &zkl_shared->status;

	return check == 0 && status->checks_wanted != status->checks_done ? next_check_us : ZKL_NEVER;
}

/* Starts a check of the servers and the root, which serves all backends that have asked so far. */
static void
begin_check(int64 now_us)
{
	check = zkl_shared->status.checks_wanted;
	begin_round(now_us);
	zkl_roots_check_again();
}

static void
finish_check(int64 now_us)
{
	ZklStatusBoard *status = &zkl_shared->status;

	if (check == 0 || zkl_roots_is_checking() || awaits_look_up(now_us))
		return;
	for (int i = 0; i < target_count; i++)
		if (!targets[i].has_verdict)
			return;
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	status->server_count = target_count;
	for (int i = 0; i < target_count; i++)
		status->servers[i] = targets[i].report;
	status->checks_done = check;
	LWLockRelease(zkl_shared->status_lock);
	check = 0;
	next_check_us = now_us + CHECK_GAP_US;
}

int64
zkl_ensemble_work(int64 now_us)
{
	ZklLease *lease = &zkl_shared->table->lease;
	int64 wake_us = ZKL_NEVER;

	if (check_due_us() <= now_us)
		begin_check(now_us);
	if (zkl_session->phase != ZKL_SESSION_DOWN && seen_connection != zkl_connection_number())
		begin_connection(now_us);
	if (relist_us <= now_us)
	{
		if (is_list_final)
		{
			zkl_servers_refresh();
			listed_us = now_us;
		}
		relist(now_us);
	}
	if (zkl_connection_is_ready() && has_others())
		wake_us = zkl_earlier(wake_us, zkl_nonce_place(now_us));
	for (int i = 0; i < target_count; i++)
		wake_us = zkl_earlier(wake_us, advance_target(&targets[i], now_us));
	zkl_split_review();
	wake_us = zkl_earlier(wake_us, review_pause(now_us));
	if (seen_connection != 0 && lease->grants_paused != (is_pausing || zkl_shared->status.is_split))
		lease->grants_paused = !lease->grants_paused;
	finish_check(now_us);
	return zkl_earlier(zkl_earlier(wake_us, relist_us), check_due_us());
}

void
zkl_ensemble_reset(void)
{
	begin_round(zkl_now_us());
}

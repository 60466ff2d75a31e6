/*
 * sweep.c
 *	  Lists each root in use now and then, and hands its directories to the core to inspect.
 *
 * A connection's first sweep comes at once, because a server that we come back to may just have
 * passed on a create that we wrote off when we left that server. The second sweep waits until the
 * tickets of this instance's former session have expired. Later sweeps clean up after instances
 * that never come back.
 */
#include "postgres.h"

#include "core/lock/rest.h"
#include "shared/settings.h"
#include "shared/state.h"
#include "worker/lock/sweep.h"
#include "worker/zookeeper/client.h"
#include "worker/zookeeper/connection.h"

#define SECOND_SWEEP_TIMEOUTS 2
#define LATER_SWEEP_TIMEOUTS 10

/* Inspections share the connection with grants, so they go out a few at a time. */
#define SLICE_DIRECTORIES 32
#define SLICE_US (5 * ZKL_MS)

static uint64 swept_connection;
static int sweeps;
static int64 due_us;
static uint64 next_root; /* 0 is the server-wide root; the known roots follow */
static bool is_listing;
static char root[ZKL_ROOT_MAX + 1];
static char **children;
static int child_count;

static void
on_listed(const ZklReply *reply, void *argument)
{
	is_listing = false;
	if (reply->lost)
		next_root--;
	child_count = reply->lost ? 0 : reply->child_count;
	if (children != NULL)
		pfree(children);
	children = palloc(child_count * sizeof(char *));
	for (int i = 0; i < child_count; i++)
		children[i] = pstrdup(reply->children[i]);
}

static void
hand_over_slice(void)
{
	for (int i = 0; i < SLICE_DIRECTORIES && child_count > 0; i++)
	{
		char path[ZKL_DIRECTORY_SIZE];
		int len = snprintf(path, sizeof(path), "%s/%s", root, children[child_count - 1]);
		ZklKey key;

		if (len < (int) sizeof(path) && zkl_key_from_directory(&key, path, len))
		{
			bool taken = zkl_rest_sweep(zkl_step_begin(), &key, len);

			zkl_step_end();
			if (!taken)
				return;
		}
		pfree(children[--child_count]);
	}
}

/* The worker alone writes the known roots, so it reads them with no lock. */
static bool
list_next_root(void)
{
	const ZklStatusBoard *status = &zkl_shared->status;

	if (next_root > Min(status->roots_added, ZKL_KNOWN_ROOTS) || zkl_settings.root_problem != NULL)
		return false;
	strlcpy(root, next_root == 0 ? zkl_settings.root : status->roots[next_root - 1], sizeof(root));
	if (next_root++ > 0 && strcmp(root, zkl_settings.root) == 0)
		return true;
	is_listing = true;
	zkl_client_send(&(ZklOp){.verb = ZKL_VERB_LIST, .path = root}, NULL, on_listed, NULL);
	return true;
}

int64
zkl_sweep_work(int64 now_us)
{
	const ZklTable *table = zkl_shared->table;

	if (is_listing)
		return ZKL_NEVER;
	if (swept_connection != zkl_connection_number())
	{
		swept_connection = zkl_connection_number();
		sweeps = 0;
		next_root = 0;
		due_us = now_us;
	}
	if (now_us < due_us)
		return due_us;
	due_us = now_us + SLICE_US;
	if (child_count > 0)
		hand_over_slice();
	else if (!list_next_root())
	{
		next_root = 0;
		due_us = now_us + table->lease.timeout_us *
							  (++sweeps == 1 ? SECOND_SWEEP_TIMEOUTS : LATER_SWEEP_TIMEOUTS);
	}
	return due_us;
}

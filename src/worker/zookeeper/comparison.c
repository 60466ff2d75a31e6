/*
 * comparison.c
 *	  Connects to a server, and checks whether it has a znode.
 *
 * The check is sent as a write, so that a lagging follower cannot reply from old data. Comparisons
 * are rare and brief, so their sockets are polled by timer, outside the worker's wait.
 */
#include "postgres.h"

#include <poll.h>

#include "storage/latch.h"

#include "shared/settings.h"
#include "worker/zookeeper/comparison.h"
#include "worker/zookeeper/handle.h"

#define SILENCE_US (5 * ZKL_SECOND)
#define LONGEST_POLL_US (200 * ZKL_MS)

struct ZklComparison
{
	ZklHandle handle;
	int64 began_us;
	bool has_sent_check;
	ZklComparisonResult result;
	zoo_op_result_t op_result;
	char path[FLEXIBLE_ARRAY_MEMBER];
};

ZklComparison *
zkl_comparison_start(const char *address, const char *path, int64 now_us)
{
	ZklComparison *comparison = palloc0(offsetof(ZklComparison, path) + strlen(path) + 1);

	strlcpy(comparison->path, path, strlen(path) + 1);
	comparison->began_us = now_us;
	zkl_handle_open(&comparison->handle, address, zkl_settings.session_timeout_ms, NULL);
	return comparison;
}

/*
 * The server looks up the znode before it checks the ACL, so a denial also shows that the znode
 * exists.
 */
static void
on_checked(int code, const void *context)
{
	ZklComparison *comparison = unconstify(void *, context);
	ZklStatus status;

	if (zkl_handle_read_status(&comparison->handle, code, &status))
		comparison->result = status == ZKL_OK || status == ZKL_NO_AUTH ? ZKL_COMPARISON_FOUND
																	   : ZKL_COMPARISON_NOT_FOUND;
}

static void
send_check(ZklComparison *comparison)
{
	zoo_op_t check;

	zoo_check_op_init(&check, comparison->path, ZKL_ANY_VERSION);
	comparison->has_sent_check = comparison->handle.has_unsent = true;
	zkl_handle_note_result(&comparison->handle,
						   zoo_amulti(comparison->handle.zk, 1, &check, &comparison->op_result,
									  on_checked, comparison));
}

static void
serve_socket(ZklHandle *handle)
{
	int wanted = 0;
	struct pollfd socket = {.fd = zkl_handle_flush(handle, &wanted)};

	socket.events = (short) (POLLIN | (wanted & WL_SOCKET_WRITEABLE ? POLLOUT : 0));
	if (socket.fd != PGINVALID_SOCKET && poll(&socket, 1, 0) > 0)
		zkl_handle_process(handle, (socket.revents & ~POLLOUT ? WL_SOCKET_READABLE : 0) |
									   (socket.revents & POLLOUT ? WL_SOCKET_WRITEABLE : 0));
}

ZklComparisonResult
zkl_comparison_work(ZklComparison *comparison, int64 now_us, char *problem)
{
	ZklHandle *handle = &comparison->handle;

	serve_socket(handle);
	if (handle->state == ZKL_CLIENT_CONNECTED && !comparison->has_sent_check)
	{
		send_check(comparison);
		serve_socket(handle);
	}
	if (comparison->result != ZKL_COMPARISON_PENDING)
		return comparison->result;
	if (handle->state != ZKL_CLIENT_CONNECTING && handle->state != ZKL_CLIENT_CONNECTED)
		strlcpy(problem, handle->problem, ZKL_PROBLEM_SIZE);
	else if (now_us >= zkl_later(comparison->began_us, zkl_handle_heard_us(handle)) + SILENCE_US)
		strlcpy(problem, ZKL_SILENT_SERVER, ZKL_PROBLEM_SIZE);
	else
		return ZKL_COMPARISON_PENDING;
	return ZKL_COMPARISON_FAILED;
}

int64
zkl_comparison_due_us(const ZklComparison *comparison, int64 now_us)
{
	return now_us + Min(ZKL_MS + (now_us - comparison->began_us) / 8, LONGEST_POLL_US);
}

void
zkl_comparison_end(ZklComparison *comparison)
{
	zkl_handle_close(&comparison->handle, ZKL_END_SESSION_AT_ONCE);
	pfree(comparison);
}

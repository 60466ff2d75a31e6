/*
 * probe.c
 *	  Connects to a server, and checks a znode with a write, which a lagging follower cannot answer
 *	  from old data.
 *
 * Probes are rare and brief, so their sockets are polled, outside the worker's wait.
 */
#include "postgres.h"

#include <poll.h>

#include "storage/latch.h"

#include "shared/settings.h"
#include "worker/handle.h"
#include "worker/probe.h"

#define SILENCE_US (5 * ZKL_SECOND)
#define LONGEST_POLL_US (200 * ZKL_MS)

struct ZklProbe
{
	ZklHandle handle;
	int64 began_us;
	bool has_asked;
	ZklProbeResult result;
	zoo_op_result_t op_result;
	char path[FLEXIBLE_ARRAY_MEMBER];
};

ZklProbe *
zkl_probe_start(const char *address, const char *path, int64 now_us)
{
	ZklProbe *probe = palloc0(offsetof(ZklProbe, path) + strlen(path) + 1);

	strlcpy(probe->path, path, strlen(path) + 1);
	probe->began_us = now_us;
	zkl_handle_open(&probe->handle, address, zkl_settings.session_timeout_ms, NULL);
	return probe;
}

/* The server looks for the znode before it looks at its ACL, so to be denied is to have found it.
 */
static void
on_checked(int code, const void *context)
{
	ZklProbe *probe = unconstify(void *, context);
	ZklStatus status;

	if (zkl_handle_read_status(&probe->handle, code, &status))
		probe->result =
			status == ZKL_OK || status == ZKL_NO_AUTH ? ZKL_PROBE_FOUND : ZKL_PROBE_NOT_FOUND;
}

static void
ask(ZklProbe *probe)
{
	zoo_op_t check;

	zoo_check_op_init(&check, probe->path, ZKL_ANY_VERSION);
	probe->has_asked = probe->handle.has_unsent = true;
	zkl_handle_note_result(&probe->handle, zoo_amulti(probe->handle.zk, 1, &check,
													  &probe->op_result, on_checked, probe));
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

ZklProbeResult
zkl_probe_run(ZklProbe *probe, int64 now_us, char *problem)
{
	ZklHandle *handle = &probe->handle;

	serve_socket(handle);
	if (handle->state == ZKL_CLIENT_CONNECTED && !probe->has_asked)
	{
		ask(probe);
		serve_socket(handle);
	}
	if (probe->result != ZKL_PROBE_PENDING)
		return probe->result;
	if (handle->state != ZKL_CLIENT_CONNECTING && handle->state != ZKL_CLIENT_CONNECTED)
		strlcpy(problem, handle->problem, ZKL_PROBLEM_SIZE);
	else if (now_us >= zkl_later(probe->began_us, zkl_handle_heard_us(handle)) + SILENCE_US)
		strlcpy(problem, ZKL_SILENT_SERVER, ZKL_PROBLEM_SIZE);
	else
		return ZKL_PROBE_PENDING;
	return ZKL_PROBE_FAILED;
}

int64
zkl_probe_due_us(const ZklProbe *probe, int64 now_us)
{
	return now_us + Min(ZKL_MS + (now_us - probe->began_us) / 8, LONGEST_POLL_US);
}

void
zkl_probe_end(ZklProbe *probe)
{
	zkl_handle_close(&probe->handle, ZKL_END_SESSION_AT_ONCE);
	pfree(probe);
}

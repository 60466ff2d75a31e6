/*
 * handle.h
 *	  One handle of ZooKeeper's single-threaded C client, for one connection to one address.
 *
 * Only the files that call the C client include this.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_HANDLE_H
#define ZKL_WORKER_ZOOKEEPER_HANDLE_H

#include <zookeeper/zookeeper.h>

#include "worker/zookeeper/client.h"

typedef struct ZklHandle
{
	zhandle_t *zk; /* NULL while it is closed */
	ZklClientState state;
	pgsocket socket;
	bool has_unsent;
	char problem[ZKL_PROBLEM_SIZE]; /* why it broke */
} ZklHandle;

typedef enum ZklFarewell
{
	ZKL_KEEP_SESSION,
	ZKL_END_SESSION, /* waits a moment for the server to confirm it */
	ZKL_END_SESSION_AT_ONCE
} ZklFarewell;

/* Resumes the session, if one is given. The address is numeric. */
extern void zkl_handle_open(ZklHandle *handle, const char *address, int timeout_ms,
							const clientid_t *session);
extern void zkl_handle_close(ZklHandle *handle, ZklFarewell farewell);

/* Updates the state from what a call of the C client returned. */
extern void zkl_handle_note_result(ZklHandle *handle, int code);

/* False, and the handle is broken, for a code that does not prove a live session. */
extern bool zkl_handle_read_status(ZklHandle *handle, int code, ZklStatus *status);

/* As the functions of client.h with these names. */
extern pgsocket zkl_handle_flush(ZklHandle *handle, int *events);
extern void zkl_handle_process(ZklHandle *handle, int events);
extern int64 zkl_handle_heard_us(const ZklHandle *handle);

#endif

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
	char problem[ZKL_PROBLEM_SIZE]; /* why the connection broke */
} ZklHandle;

typedef enum ZklCloseMode
{
	ZKL_KEEP_SESSION,
	ZKL_END_SESSION, /* waits a moment for the server to confirm it */
	ZKL_END_SESSION_AT_ONCE
} ZklCloseMode;

/* Resumes the session, if one is given. The address is numeric. */
extern void zkl_handle_open(ZklHandle *handle, const char *address, int timeout_ms,
							const clientid_t *session);
extern void zkl_handle_close(ZklHandle *handle, ZklCloseMode mode);

/* Updates the handle's state, given the code that a function of the C client returned. */
extern void zkl_handle_note_result(ZklHandle *handle, int code);

/*
 * Translates a reply's code into a status. If the code does not prove that the session lives, marks
 * the handle as broken and returns false.
 */
extern bool zkl_handle_read_status(ZklHandle *handle, int code, ZklStatus *status);

/* These behave like the zkl_client_ functions of the same names, in client.h. */
extern pgsocket zkl_handle_flush(ZklHandle *handle, int *events);
extern void zkl_handle_process(ZklHandle *handle, int events);
extern int64 zkl_handle_heard_us(const ZklHandle *handle);

#endif

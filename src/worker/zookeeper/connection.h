/*
 * connection.h
 *	  Keeps the session connected to some server.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_CONNECTION_H
#define ZKL_WORKER_ZOOKEEPER_CONNECTION_H

#include "shared/status.h"

extern void zkl_connection_init(void);

/* Applies the settings. */
extern void zkl_connection_reload(void);

/* Acts on the client's state and on deadlines. Returns when to call it again. */
extern int64 zkl_connection_work(int64 now_us);

/* When to give up on a server that has not replied. */
extern int64 zkl_connection_deadline_us(int64 now_us);

/* Ends the holders, and goes on with a new session. */
extern void zkl_connection_abandon(ZklSessionEnd reason);

/* The server of the latest attempt to connect. */
extern const ZklServer *zkl_connection_server(void);

/* Changes with each attempt to connect. */
extern uint64 zkl_connection_number(void);

/* May calls be sent? */
extern bool zkl_connection_is_ready(void);

/* Closes zkl_saved->orphan, and then reconnects. */
extern void zkl_connection_close_orphan(void);

/* Closes the session, unless somebody still holds a lock. */
extern void zkl_connection_end(void);

#endif

/*
 * connection.h
 *	  Keeps the session connected to some server.
 */
#ifndef ZKL_CONNECTION_H
#define ZKL_CONNECTION_H

extern void zkl_connection_init(void);

/* Applies the settings. */
extern void zkl_connection_reload(void);

/* Acts on the client's state and on deadlines. Returns when it must run again. */
extern int64 zkl_connection_run(int64 now_us);

/* Changes with each attempt to connect. */
extern uint64 zkl_connection_number(void);

/* May commands be sent? */
extern bool zkl_connection_is_ready(void);

/* Closes the session, unless somebody still holds a lock. */
extern void zkl_connection_end(void);

#endif

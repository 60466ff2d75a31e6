/*
 * frontend.h
 *	  Keeps a client that has vanished, or stopped reading, from keeping this backend's locks.
 */
#ifndef ZKL_BACKEND_PROCESS_FRONTEND_H
#define ZKL_BACKEND_PROCESS_FRONTEND_H

/* Call it before the first hold. It turns on TCP keepalives, unless the user has set any. */
extern void zkl_frontend_watch(void);

/* These two are for signal handlers. The first ends the backend if its connection is dead. */
extern void zkl_frontend_check(void);
extern void zkl_frontend_hang_up_if_full(void);

#endif

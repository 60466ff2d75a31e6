/*
 * relay.h
 *	  Carries the core's calls to ZooKeeper, and the replies and watch events back.
 */
#ifndef ZKL_RELAY_H
#define ZKL_RELAY_H

#include "core/session.h"

extern ZklSession *zkl_session;

extern void zkl_relay_init(void);
extern void zkl_relay_reload(void);

/* Plans and sends. Returns when it must run again. */
extern int64 zkl_relay_run(void);

#endif

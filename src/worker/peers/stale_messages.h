/*
 * stale_messages.h
 *	  Clears away messages that nobody will read, under this root and former ones.
 */
#ifndef ZKL_WORKER_PEERS_STALE_MESSAGES_H
#define ZKL_WORKER_PEERS_STALE_MESSAGES_H

/* Returns when it must be called again. */
extern int64 zkl_stale_messages_work(int64 now_us);

#endif

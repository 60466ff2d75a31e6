/*
 * orphan.h
 *	  A former session that has to live until its successor has published this instance's position.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_ORPHAN_H
#define ZKL_WORKER_ZOOKEEPER_ORPHAN_H

/* Makes the saved session the orphan. An earlier orphan is left to expire. */
extern void zkl_orphan_set_aside(void);

/* Resumes the orphan on the client, which must be closed. */
extern void zkl_orphan_start_closing(const char *address, int64 deadline_us);

/* Returns when to call it again, or 0 once the client is closed and free for other use. */
extern int64 zkl_orphan_go_on_closing(int64 now_us);

extern void zkl_orphan_log_closing(uint64 session);

#endif

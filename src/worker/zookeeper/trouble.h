/*
 * trouble.h
 *	  Tracks the "trouble": the failures since the last lasting connection to ZooKeeper.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_TROUBLE_H
#define ZKL_WORKER_ZOOKEEPER_TROUBLE_H

typedef struct ZklTrouble
{
	int64 began_us; /* 0 while there is no trouble */
	int64 failed_us;
	int failures;	 /* lost connections included */
	int timeouts;	 /* since a connection was last ready */
	int short_lives; /* connections that were ready, and did not last */
} ZklTrouble;

extern ZklTrouble zkl_trouble;

/* These record a failure or a ready connection, and log it if it is worth a line. */
extern void zkl_trouble_note_failure(const char *error, bool was_ready);
extern void zkl_trouble_note_ready(const char *server, int64 now_us);

/* Ends the trouble once the ready connection has lasted. Returns when to look again. */
extern int64 zkl_trouble_end_if_lasting(const char *server, int64 now_us);
extern void zkl_trouble_forget(void);

#endif

/*
 * marker.h
 *	  A znode that only the ensemble behind the current connection can have.
 */
#ifndef ZKL_MARKER_H
#define ZKL_MARKER_H

/* The connection has changed. */
extern void zkl_marker_forget(void);

/* For a ready connection: makes one unless there is one. Returns when it must run again. */
extern int64 zkl_marker_place(int64 now_us);

/* Is none on its way, for want of a root that takes it? */
extern bool zkl_marker_is_refused(void);

/* With any chroot; NULL while there is none. */
extern const char *zkl_marker_path(void);

/*
 * Asks whether the marker is still there, and forgets it if somebody has deleted it. Until the
 * answer has come, zkl_marker_path gives NULL.
 */
extern void zkl_marker_verify(void);

/* Changes with each new marker. */
extern uint64 zkl_marker_number(void);

#endif

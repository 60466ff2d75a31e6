/*
 * nonce.h
 *	  A znode that only the ensemble behind the current connection can have.
 */
#ifndef ZKL_WORKER_ENSEMBLE_NONCE_H
#define ZKL_WORKER_ENSEMBLE_NONCE_H

/* The connection has changed. */
extern void zkl_nonce_forget(void);

/* For a ready connection: makes one unless there is one. Returns when it must run again. */
extern int64 zkl_nonce_place(int64 now_us);

/* Is none on its way, for want of a root that takes it? */
extern bool zkl_nonce_is_refused(void);

/* With any chroot; NULL while there is none. */
extern const char *zkl_nonce_path(void);

/*
 * Asks whether the nonce is still there, and forgets it if somebody has deleted it. Until the
 * answer has come, zkl_nonce_path gives NULL.
 */
extern void zkl_nonce_verify(void);

/* Changes with each new nonce. */
extern uint64 zkl_nonce_number(void);

#endif

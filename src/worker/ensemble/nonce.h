/*
 * nonce.h
 *	  A znode that only the ensemble behind the current connection can have.
 */
#ifndef ZKL_WORKER_ENSEMBLE_NONCE_H
#define ZKL_WORKER_ENSEMBLE_NONCE_H

/* Forgets the nonce, because the connection has changed. */
extern void zkl_nonce_forget(void);

/*
 * Creates a nonce unless there is one. The connection must be ready. Returns when to call it again.
 */
extern int64 zkl_nonce_place(int64 now_us);

/* Is the nonce missing because there is no root in which it can be created? */
extern bool zkl_nonce_is_refused(void);

/* The nonce's path, including any chroot; NULL while there is no nonce. */
extern const char *zkl_nonce_path(void);

/*
 * Asks whether the nonce is still there, and forgets it if somebody has deleted it. Until the reply
 * has come, zkl_nonce_path returns NULL.
 */
extern void zkl_nonce_verify(void);

/* Changes with each new nonce. */
extern uint64 zkl_nonce_number(void);

#endif

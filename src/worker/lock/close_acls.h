/*
 * close_acls.h
 *	  Closes znodes that are open to the certificate of a TLS tunnel.
 */
#ifndef ZKL_WORKER_LOCK_CLOSE_ACLS_H
#define ZKL_WORKER_LOCK_CLOSE_ACLS_H

/* Continues the walk over the roots. The connection must be ready. */
extern void zkl_close_acls_work(void);

#endif

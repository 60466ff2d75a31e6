/*
 * acls.h
 *	  Closes znodes that are open to the certificate of a TLS tunnel.
 */
#ifndef ZKL_ACLS_H
#define ZKL_ACLS_H

/* For a ready connection. */
extern void zkl_acls_run(void);

#endif

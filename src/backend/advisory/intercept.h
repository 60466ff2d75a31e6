/*
 * intercept.h
 *	  Takes over the calls to PostgreSQL's advisory lock functions.
 */
#ifndef ZKL_BACKEND_ADVISORY_INTERCEPT_H
#define ZKL_BACKEND_ADVISORY_INTERCEPT_H

/* Installs the hooks, unless this process has them, and discards the plans made without them. */
extern void zkl_intercept_begin(void);

#endif

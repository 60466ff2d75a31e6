/*
 * signals.h
 *	  What a backend that uses zklock does on a signal, besides what PostgreSQL does.
 */
#ifndef ZKL_BACKEND_PROCESS_SIGNALS_H
#define ZKL_BACKEND_PROCESS_SIGNALS_H

extern void zkl_signals_install(void);

#endif

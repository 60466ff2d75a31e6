/*
 * backend_calls.h
 *	  Runs the backends' errands.
 */
#ifndef ZKL_WORKER_BACKEND_CALLS_H
#define ZKL_WORKER_BACKEND_CALLS_H

/* Answers those that the last worker took with it. */
extern void zkl_backend_calls_init(void);

/* For a ready connection. */
extern void zkl_backend_calls_work(void);

#endif

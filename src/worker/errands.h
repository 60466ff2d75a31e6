/*
 * errands.h
 *	  Runs the backends' errands.
 */
#ifndef ZKL_WORKER_ERRANDS_H
#define ZKL_WORKER_ERRANDS_H

/* Answers those that the last worker took with it. */
extern void zkl_errands_init(void);

/* For a ready connection. */
extern void zkl_errands_run(void);

#endif

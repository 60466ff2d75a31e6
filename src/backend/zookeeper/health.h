/*
 * health.h
 *	  Whether a lock can be had, as far as the worker's reports tell. Nothing here waits.
 */
#ifndef ZKL_BACKEND_ZOOKEEPER_HEALTH_H
#define ZKL_BACKEND_ZOOKEEPER_HEALTH_H

/* If its condition is not met, each raises the error that an attempt to lock would get. */
extern void zkl_health_require_setup(void);
extern void zkl_health_require_one_ensemble(void);
extern void zkl_health_require_connection(void);
extern void zkl_health_require_fast_link(void);

/* The error that stands in the way of taking a lock, or NULL. */
extern ErrorData *zkl_health_problem(void);

/* The error that one of those functions raises, or NULL. */
extern ErrorData *zkl_health_catch(void (*require)(void));

/* Joins the error's message and detail. */
extern char *zkl_health_describe(const ErrorData *error);

#endif

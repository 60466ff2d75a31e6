/*
 * last_error.h
 *	  The error that made a job's transaction or savepoint fail.
 */
#ifndef ZKL_BACKEND_JOBS_LAST_ERROR_H
#define ZKL_BACKEND_JOBS_LAST_ERROR_H

/* Called for each report as it is emitted, since a FATAL can no longer be read during the abort. */
extern void zkl_job_error_note(const ErrorData *error);

/* Returns the current abort's cause as "SQLSTATE: message", or else the argument. Never throws. */
extern const char *zkl_job_error_text(const char *otherwise);
extern void zkl_job_error_forget(void);

#endif

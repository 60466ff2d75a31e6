/*
 * last_error.h
 *	  The error that made a job's transaction or savepoint fail.
 */
#ifndef ZKL_BACKEND_JOBS_LAST_ERROR_H
#define ZKL_BACKEND_JOBS_LAST_ERROR_H

/* By the time of an abort, a FATAL is out of reach: each report is shown to this on its way out. */
extern void zkl_job_error_note(const ErrorData *error);

/* During an abort: its cause as "SQLSTATE: message", or else the argument. It never throws. */
extern const char *zkl_job_error_text(const char *otherwise);
extern void zkl_job_error_forget(void);

#endif

/*
 * whole_job.h
 *	  A job's record and details, which are read and written together.
 */
#ifndef ZKL_BACKEND_JOBS_WHOLE_JOB_H
#define ZKL_BACKEND_JOBS_WHOLE_JOB_H

#include "backend/jobs/store.h"
#include "core/jobs/details.h"

typedef struct ZklWholeJob
{
	ZklRecord record;
	int details_version;
	ZklJobDetails details; /* empty for a job that has no record */
} ZklWholeJob;

/*
 * Both fill in all but the record's key. If either znode is unreadable, the first returns false,
 * and the second raises an error.
 */
extern bool zkl_whole_job_try_read(ZklWholeJob *whole);
extern void zkl_whole_job_read(ZklWholeJob *whole);

/* Makes this instance's later reads under the root current, at the price of a write. */
extern void zkl_whole_job_make_reads_current(const char *root);

/*
 * Compare-and-set, on the versions that were read. If somebody else wrote first or the reply was
 * lost, it reads the job again and returns false; the change may be in it all the same.
 */
extern bool zkl_whole_job_write(ZklWholeJob *whole);

/*
 * Records the end of any backend's run, as zkl_job_finish does, and reads the record anew. False if
 * ZooKeeper rejects the write, or the job is unreadable.
 */
extern bool zkl_whole_job_finish(ZklRecord *record, uint64 run, const char *error);

/* Returns whether the job had a record. */
extern bool zkl_whole_job_delete(const ZklKey *key);

/* Visits each job under the root. For an unreadable job, only the key is valid. */
typedef void (*ZklJobVisitor)(ZklWholeJob *whole, bool is_readable, void *argument);
extern void zkl_whole_job_visit_all(const char *root, ZklJobVisitor visit, void *argument);

#endif

/*
 * job_format.h
 *	  A job's record as the data of its znode.
 */
#ifndef ZKL_CORE_JOBS_JOB_FORMAT_H
#define ZKL_CORE_JOBS_JOB_FORMAT_H

#include "core/jobs/job.h"

/* Every record is shorter. */
#define ZKL_JOB_DATA_SIZE 2048

/* Writes a terminated text, and returns its length. */
extern int zkl_job_format(const ZklJob *job, char *data);

/* False for anything but a record of the version that this release writes. */
extern bool zkl_job_parse(const char *data, int len, ZklJob *job);

#endif

/*
 * store.h
 *	  Jobs' records in ZooKeeper.
 */
#ifndef ZKL_BACKEND_JOBS_STORE_H
#define ZKL_BACKEND_JOBS_STORE_H

#include "datatype/timestamp.h"

#include "core/format/name.h"
#include "core/jobs/job.h"
#include "core/session/op.h"

/* Add this to a TimestampTz to get a time as the records have it. */
#define ZKL_EPOCH_SHIFT ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * ZKL_DAY)

/* Below a root's ZKL_RECORDS. */
#define ZKL_JOBS "jobs"
#define ZKL_JOB_DETAILS "job-details"

/* In place of a znode's version. */
#define ZKL_NOT_STORED (-1)

/* A record as this backend last saw it. */
typedef struct ZklRecord
{
	ZklKey key;
	int version;
	ZklJob job;
} ZklRecord;

/* A run of this backend's, with its record as last seen. A transaction may have thousands. */
typedef struct ZklOwnRun
{
	ZklKey *key;
	uint64 id;
	int version;
	ZklJob *job;		  /* allocated only up to its last run */
	int nest_level;		  /* a rollback of this level fails the run */
	bool is_end_recorded; /* set by zkl_store_finish_quietly */
} ZklOwnRun;

extern int64 zkl_store_now_us(void);

/* Copy a record into a run's compact form, which the caller frees, and back. */
extern void zkl_store_pack(ZklOwnRun *run, const ZklRecord *record);
extern void zkl_store_unpack(const ZklOwnRun *run, ZklRecord *record);

/* Writes the path of the job's znode in this directory, and returns it. */
extern const char *zkl_store_path(const ZklKey *key, const char *directory, char *path);

/* Did ZooKeeper reject the op? The statuses that a race with another writer gives do not count. */
static inline bool
zkl_store_is_rejection(ZklStatus status)
{
	return status != ZKL_OK && status != ZKL_NO_NODE && status != ZKL_NODE_EXISTS &&
		   status != ZKL_BAD_VERSION;
}

/* Raises an error for a rejection, and otherwise returns the reply. */
extern ZklReply zkl_store_check(ZklReply reply, const char *path);

/* Makes a call that does no harm when it is repeated, and checks the reply. */
extern ZklReply zkl_store_call(ZklVerb verb, const char *path);

/*
 * These fill in all but the key. For an unreadable record, the first two return false, and the
 * third raises an error.
 */
extern bool zkl_store_take_reply(ZklRecord *record, const ZklReply *reply);
extern bool zkl_store_try_read(ZklRecord *record);
extern void zkl_store_read(ZklRecord *record);

extern _Noreturn void zkl_store_report_unreadable(const ZklKey *key);

/*
 * Compare-and-set. If somebody else wrote first or the reply was lost, the record is read again.
 * So the caller must check whether its change is in the record.
 */
extern void zkl_store_replace(ZklRecord *record, const ZklJob *job);

/*
 * Records the end of all the runs that end in one commit or rollback, as zkl_job_finish does. It
 * never throws, and gives up on an interrupt, or when ZooKeeper does not reply soon. Replies that
 * are not awaited here are awaited by the next zkl_wait_for_confirmations.
 */
extern void zkl_store_finish_quietly(ZklOwnRun *runs, int count, const char *error,
									 bool awaits_replies);

typedef void (*ZklRunChange)(ZklJob *job, uint64 run, const void *argument);

/*
 * Changes the records of all these runs in a few round trips. The runs' copies of the records are
 * updated only if every write succeeds.
 */
extern void zkl_store_try_change_all(ZklOwnRun *runs, int count, ZklRunChange change,
									 const void *argument);

#endif

/*
 * store.h
 *	  Jobs' records in ZooKeeper.
 */
#ifndef ZKL_BACKEND_JOBS_STORE_H
#define ZKL_BACKEND_JOBS_STORE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "core/format/name.h"
#include "core/jobs/job.h"

/* Add this to a TimestampTz to get a time as the records have it. */
#define ZKL_EPOCH_SHIFT ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * ZKL_DAY)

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

/* Copy a record into a run's compact form, which is in the transaction's memory, and back. */
extern void zkl_store_pack(ZklOwnRun *run, const ZklRecord *record);
extern void zkl_store_unpack(const ZklOwnRun *run, ZklRecord *record);

/*
 * Both fill in all but the key. If the record is unreadable, the first raises an error and the
 * second returns false.
 */
extern void zkl_store_read(ZklRecord *record);
extern bool zkl_store_try_read(ZklRecord *record);

/* Raises an error if the key's root may have no further job. */
extern void zkl_store_require_room(const ZklKey *key);

/*
 * Compare-and-set. If somebody else wrote first or the reply was lost, the record is read again.
 * So the caller must check whether its change is in the record.
 */
extern void zkl_store_replace(ZklRecord *record, const ZklJob *job);

/* Records the end of a run, as zkl_job_finish does, unless that is recorded already. */
extern void zkl_store_finish(ZklRecord *record, uint64 run, const char *error);

/*
 * The same for all the runs that end in one commit or rollback. It never throws, and gives up on an
 * interrupt, or when ZooKeeper does not reply soon. Replies that are not awaited here are awaited
 * by the next zkl_wait_for_confirmations.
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

/* Records any job's run as done, unless its end is stored. False if the record is out of reach. */
extern bool zkl_store_try_mark_done(const ZklKey *key, uint64 run);

extern bool zkl_store_delete(const ZklKey *key);

/* The keys of the jobs under the current root. */
extern List *zkl_store_list(void);

/* Does that session have a ticket for the job's lock? */
extern bool zkl_store_has_ticket(const ZklKey *key, uint64 session);

#endif

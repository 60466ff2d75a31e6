/*
 * survey.h
 *	  Snapshots of instances, and the queues that they add up to.
 */
#ifndef ZKL_SURVEY_H
#define ZKL_SURVEY_H

#include "core/counters.h"
#include "core/node.h"
#include "core/frame.h"

/* The sequence number of a request whose ticket has no node. */
#define ZKL_UNPLACED INT64_MAX

typedef struct ZklInstance
{
	uint64_t session;
	bool answered;
	ZklText name;
	ZklText release; /* of its library; 1.0 does not say */
	uint64_t counters[ZKL_COUNTERS];
} ZklInstance;

typedef struct ZklBackend
{
	int pid;
	uint32_t role; /* means something on its own instance only */
	ZklText user;
	ZklText database;
	ZklText application;
} ZklBackend;

/* One backend's hold or wait; or, with a pid of 0, a bare ticket. */
typedef struct ZklEntry
{
	ZklText root;
	ZklText name;
	const ZklInstance *instance;
	ZklBackend backend;
	ZklText ticket;
	uint64_t id;
	int64_t sequence;
	int64_t since;		   /* microseconds from 2000-01-01 UTC, by its instance's clock */
	int64_t terminated_at; /* likewise: when its backend was told to exit, or 0 */
	ZklMode mode;
	int permits;
	bool granted;
	bool sleeps;		/* it is its backend's wait, and since will not change */
	bool alone;			/* its instance knows that no other session has a node in the directory */
	uint32_t counts[2]; /* of the session and the transaction; a waiter has 1 for its scope */

	/* Set by zkl_survey_sort: places in the survey's entries. */
	int head;
	int first_waiter;
	int first_exclusive_waiter; /* ahead of this entry, or -1 */
} ZklEntry;

/* A backend waits for one of PostgreSQL's own locks, behind another. */
typedef struct ZklHeavyWait
{
	const ZklInstance *instance;
	int pid;
	int blocker;
	int64_t since; /* tells one wait of this backend from the next */
	ZklText what;
} ZklHeavyWait;

typedef struct ZklSurvey
{
	ZklInstance *instances; /* the asker comes first */
	int instance_count;
	ZklEntry *entries;
	int entry_count;
	ZklHeavyWait *heavy_waits;
	int heavy_wait_count;
} ZklSurvey;

/* A snapshot is an instance's frame, and then the rest. Lock and backend hold until replaced. */
extern ZklFrame zkl_survey_instance_frame(const ZklInstance *instance);
extern ZklFrame zkl_survey_lock_frame(const ZklEntry *entry);
extern ZklFrame zkl_survey_backend_frame(const ZklBackend *backend);
extern ZklFrame zkl_survey_entry_frame(const ZklEntry *entry);
extern ZklFrame zkl_survey_heavy_wait_frame(const ZklHeavyWait *wait);

/* Is it one well-formed snapshot, of this session? */
extern bool zkl_survey_is_snapshot(ZklText data, uint64_t session);

/* Reads snapshots, end to end, up to any damage. The survey points into data and memory. */
extern size_t zkl_survey_size(ZklText data);
extern void zkl_survey_read(ZklSurvey *survey, ZklText data, void *memory);

/* By lock; within one, the holders and then the waiters in their order. */
extern void zkl_survey_sort(ZklSurvey *survey);

/* The first entry of a lock in a sorted survey, or NULL. */
extern const ZklEntry *zkl_survey_find_head(const ZklSurvey *survey, ZklText root, ZklText name);

/*
 * Of two sorted surveys, the second begun after the first was complete, leaves in the second what
 * both have. No id is ever reused, so all of that was true at one moment.
 */
extern void zkl_survey_confirm(ZklSurvey *survey, const ZklSurvey *earlier);

/*
 * Steps through the holders that keep a waiter waiting, and then the first exclusive waiter ahead
 * of it. The others ahead wait for no more than these do. The cursor starts at 0.
 */
extern const ZklEntry *zkl_survey_next_blocker(const ZklSurvey *survey, const ZklEntry *waiter,
											   int *cursor);

#endif

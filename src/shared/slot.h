/*
 * slot.h
 *	  One backend's place in shared memory.
 */
#ifndef ZKL_SHARED_SLOT_H
#define ZKL_SHARED_SLOT_H

#include "storage/latch.h"
#include "storage/lwlock.h"

#include "core/table.h"
#include "shared/activity.h"
#include "shared/errand.h"

/* Why a backend is being terminated. */
typedef enum ZklDoom
{
	ZKL_DOOM_NONE,
	ZKL_DOOM_LOST,
	ZKL_DOOM_OVERSTAYED,
	ZKL_DOOM_ORDERED, /* by zk_terminate_holder */
	ZKL_DOOM_SHUTDOWN
} ZklDoom;

/* One for each backend that has used zklock. */
typedef struct ZklSlot
{
	ZklOwner owner;
	LWLock guard;					/* keeps the pid from being reused while it is signalled */
	int pid;						/* under guard; the backend's; 0 while unused */
	Latch *latch;					/* the backend's, set before it first asks for anything */
	_Atomic ZklDoom doom;			/* set under guard by whoever signals it */
	_Atomic int64 terminated_at;	/* a timestamp, set with the doom; 0 while there is none */
	_Atomic int64 hold_deadline_us; /* the backend's: its earliest under max_hold_time */
	ZklErrand errand;
	ZklActivity activity;
} ZklSlot;

#endif

/*
 * slot.h
 *	  One backend's place in shared memory.
 */
#ifndef ZKL_SHARED_SLOT_H
#define ZKL_SHARED_SLOT_H

#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/timestamp.h"

#include "core/lock/table.h"
#include "shared/activity.h"
#include "shared/backend_call.h"

/* Why a backend is being terminated. */
typedef enum ZklTerminationReason
{
	ZKL_NOT_TERMINATED,
	ZKL_TERMINATED_LOST_LOCK,
	ZKL_TERMINATED_HELD_TOO_LONG,
	ZKL_TERMINATED_ON_REQUEST, /* by zk_terminate_holder */
	ZKL_TERMINATED_AT_SHUTDOWN
} ZklTerminationReason;

/* A terminated backend is signalled this often. Its client has as long to receive the reason. */
#define ZKL_SIGNAL_AGAIN_US ZKL_SECOND

/* What the targeted backend learns about a call of zk_terminate_holder. */
typedef struct ZklTerminateRequest
{
	ZklKey key;
	int asker_len; /* 0 if it came from release 1.0 */
	char asker[ZKL_ASKER_MAX];
} ZklTerminateRequest;

/* One for each backend that has used zklock. */
typedef struct ZklSlot
{
	ZklOwner owner;
	LWLock pid_lock;			 /* keeps the pid from being reused while it is signalled */
	int pid;					 /* under the pid lock; 0 while unused, or once found dead */
	Latch *latch;				 /* the backend's, set before it first asks for anything */
	_Atomic bool has_tcp_client; /* the backend's, from its first hold on */

	_Atomic bool runs_program; /* the backend's, during a job's COPY with a program */

	/* Set by zkl_slot_terminate: under the pid lock, or by the backend itself. */
	_Atomic ZklTerminationReason termination;
	_Atomic int64 terminated_at; /* a timestamp; 0 while there is no termination reason */
	_Atomic int64 terminated_us; /* the same moment by our clock */
	_Atomic int64 signalled_us;	 /* that moment, and then the time of each further signal */

	/* The worker's, under the pid lock: the delay of the exit that it last logged. */
	int64 logged_delay_us;

	/* The worker writes this before it sets ZKL_TERMINATED_ON_REQUEST. */
	ZklTerminateRequest terminate_request;

	/* The backend's: its earliest deadline under max_hold_time, and the hash of that lock's key. */
	_Atomic int64 hold_deadline_us;
	_Atomic uint32 hold_deadline_hash;

	ZklBackendCall call;
	ZklActivity activity;
} ZklSlot;

/* From here on, the watchdog signals the backend until it has exited. */
static inline void
zkl_slot_terminate(ZklSlot *slot, ZklTerminationReason reason, int64 now_us)
{
	if (slot->termination == ZKL_NOT_TERMINATED)
	{
		slot->terminated_at = GetCurrentTimestamp();
		slot->terminated_us = now_us;
		slot->signalled_us = now_us;
	}
	slot->termination = reason;
}

#endif

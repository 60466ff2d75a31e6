/*
 * step.h
 *	  Defines a step: one event's passage through the core, under the table's lock.
 */
#ifndef ZKL_CORE_LOCK_STEP_H
#define ZKL_CORE_LOCK_STEP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ZklOwner ZklOwner;
typedef struct ZklTicket ZklTicket;
typedef struct ZklLock ZklLock;
typedef struct ZklTable ZklTable;

/* The caller supplies the time, and the core says which processes to wake. */
typedef struct ZklStep
{
	ZklTable *table;
	int64_t now_us;
	void (*wake)(struct ZklStep *step, ZklOwner *owner);
	bool wake_worker;
	bool wake_watchdog;
} ZklStep;

#endif

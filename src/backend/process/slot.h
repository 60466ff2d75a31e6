/*
 * slot.h
 *	  This backend's place in shared memory.
 */
#ifndef ZKL_BACKEND_PROCESS_SLOT_H
#define ZKL_BACKEND_PROCESS_SLOT_H

#include "shared/state.h"

/* NULL until this backend first uses zklock. */
extern ZklSlot *zkl_slot;

/* Every SQL function begins with this. */
extern void zkl_slot_attach(void);

#endif

/*
 * gate.h
 *	  The wait for replication, as a gate that each new ticket has to pass.
 */
#ifndef ZKL_BACKEND_REPLICATION_GATE_H
#define ZKL_BACKEND_REPLICATION_GATE_H

#include "backend/lock/acquire.h"

extern const ZklGate zkl_replication_gate;

#endif

/*
 * stand_ins.h
 *	  The extension's functions that take the place of PostgreSQL's in a plan.
 */
#ifndef ZKL_BACKEND_ADVISORY_STAND_INS_H
#define ZKL_BACKEND_ADVISORY_STAND_INS_H

#include "backend/advisory/originals.h"

/*
 * A stand-in takes the original as a regprocedure, and then the original's arguments. Raises an
 * error if this database has none.
 */
extern Oid zkl_stand_ins_find(const ZklOriginal *original);

#endif

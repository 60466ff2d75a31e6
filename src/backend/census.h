/*
 * census.h
 *	  Finds out who holds and awaits locks. Each survey is sorted, and allocated.
 */
#ifndef ZKL_CENSUS_H
#define ZKL_CENSUS_H

#include "core/letter.h"
#include "core/survey.h"

/* Needs no ZooKeeper. */
extern ZklSurvey zkl_census_local(void);

/* What the instances answer. */
extern ZklSurvey zkl_census_ask(const ZklQuestion *question);

/* These add the bare tickets: of one lock; of the current root, or of every root in use. */
extern ZklSurvey zkl_census_of_lock(const ZklKey *key);
extern ZklSurvey zkl_census_of_cluster(bool all_roots);

#endif

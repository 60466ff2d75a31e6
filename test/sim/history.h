/*
 * history.h
 *	  One history of the world, from an empty ensemble until nothing is left.
 */
#ifndef SIM_HISTORY_H
#define SIM_HISTORY_H

#include "setup.h"

/* After sim_reset, and once the setup is filled in. */
extern void history_begin(void);
extern void history_run_for(int64_t duration_us);
extern void history_finish(void);

/* scenario.c: a history that follows a script. */
extern void scenario_play(const char *path);

#endif

/*
 * foreign.h
 *	  Clients that take the same locks by the textbook recipe, as Curator does.
 */
#ifndef SIM_FOREIGN_H
#define SIM_FOREIGN_H

#include "setup.h"

typedef enum ForeignKind
{
	FOREIGN_PLAIN,
	FOREIGN_LONG_NAME,
	FOREIGN_UNREADABLE
} ForeignKind;

extern void foreign_reset(void);
extern void foreign_ask(int lock, ForeignKind kind, int64_t hold_us);

/* The tree has changed: one of them may be first now. */
extern void foreign_look(void);
extern bool foreign_all_done(void);

#endif

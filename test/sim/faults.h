/*
 * faults.h
 *	  What can go wrong. Every fault heals by itself.
 */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "instance.h"

typedef struct Strike
{
	Backend *backend;
	Instance *instance;
	Server *server; /* the one that the instance uses, if any */
	int lock;
	int64_t until_us;
} Strike;

extern void faults_reset(void);

/* The backend is about to act, which is when a fault does the most harm. */
extern void faults_tempt(Backend *backend);

/* It strikes the backend, its instance, its server or the lock. False: there is no such fault. */
extern bool faults_inject(const char *name, Backend *backend, int lock, int64_t lasts_us);

extern bool faults_are_pending(void);

/* tamper.c */
extern void tamper_wipe(const Strike *strike);
extern void tamper_delete_ticket(const Strike *strike);
extern void tamper_delete_directory(const Strike *strike);

#endif

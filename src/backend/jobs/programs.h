/*
 * programs.h
 *	  Ends the programs of a job's COPY with its run.
 */
#ifndef ZKL_BACKEND_JOBS_PROGRAMS_H
#define ZKL_BACKEND_JOBS_PROGRAMS_H

extern void zkl_programs_install(void);

#endif

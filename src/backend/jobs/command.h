/*
 * command.h
 *	  Runs a job's command.
 */
#ifndef ZKL_BACKEND_JOBS_COMMAND_H
#define ZKL_BACKEND_JOBS_COMMAND_H

/* Where zk_run was called, which decides what its command may do. */
typedef enum ZklCommandPlace
{
	ZKL_AT_TOP_LEVEL,  /* all that a client's statement may */
	ZKL_IN_PROCEDURE,  /* commit, by CALL or DO */
	ZKL_IN_TRANSACTION /* only what fits into the caller's transaction */
} ZklCommandPlace;

/* Discards any rows. Several statements make one transaction, as they do for a client. */
extern void zkl_command_run(const char *text, ZklCommandPlace place);

#endif

/*
 * status.h
 *	  What the worker tells the backends about its connection to ZooKeeper.
 */
#ifndef ZKL_STATUS_H
#define ZKL_STATUS_H

#include "core/hosts.h"

#define ZKL_KNOWN_ROOTS 128
#define ZKL_ERROR_SIZE 512
#define ZKL_SERVER_SIZE (ZKL_HOST_NAME_SIZE + 16)

/* Under the status lock, and written by the worker. */
typedef struct ZklStatusBoard
{
	char server[ZKL_SERVER_SIZE]; /* empty while there is no connection */
	char last_error[ZKL_ERROR_SIZE];
	bool was_connected; /* ever; only the worker reads it */
	uint64 roots_added; /* the latest are kept: roots that were found fit for use */
	char roots[ZKL_KNOWN_ROOTS][ZKL_ROOT_MAX + 1];
} ZklStatusBoard;

#endif

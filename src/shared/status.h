/*
 * status.h
 *	  What the worker tells the backends about its connection to ZooKeeper.
 */
#ifndef ZKL_SHARED_STATUS_H
#define ZKL_SHARED_STATUS_H

#include "core/format/hosts.h"
#include "core/session/session.h"

#define ZKL_KNOWN_ROOTS 128
#define ZKL_ERROR_SIZE 512
#define ZKL_PROBLEM_SIZE 128
#define ZKL_SERVER_SIZE (ZKL_HOST_NAME_SIZE + 16)
#define ZKL_SERVERS_MAX 64

/* One address of one of the hosts. */
typedef struct ZklServer
{
	char label[ZKL_SERVER_SIZE];	/* as configured */
	char address[ZKL_SERVER_SIZE];	/* numeric, as the client takes it; empty if it has none */
	char problem[ZKL_PROBLEM_SIZE]; /* why it has no address, or did not reply */
} ZklServer;

typedef enum ZklServerVerdict
{
	ZKL_SERVER_DOWN,
	ZKL_SERVER_UP,	 /* there was nothing to compare it by */
	ZKL_SERVER_OURS, /* in the ensemble that has our session */
	ZKL_SERVER_FOREIGN
} ZklServerVerdict;

typedef struct ZklServerReport
{
	ZklServer server;
	ZklServerVerdict verdict;
} ZklServerReport;

/* Whether a root is fit for use. */
typedef struct ZklRootReport
{
	bool is_known;
	ZklStatus status; /* as zkl_roots_prepare reports it */
	char root[ZKL_ROOT_MAX + 1];
	char other[ZKL_ROOT_MAX + 1]; /* the root that it nests with */
} ZklRootReport;

/* Why the worker left a session. */
typedef enum ZklSessionEnd
{
	ZKL_SESSION_UNPROVEN,
	ZKL_SESSION_UNKNOWN_TO_SERVER,
	ZKL_SESSION_OTHER_CHROOT,
	ZKL_SESSION_IN_TWO_ENSEMBLES
} ZklSessionEnd;

/* Written by the worker, under the status lock, unless a field says otherwise. */
typedef struct ZklStatusBoard
{
	char server[ZKL_SERVER_SIZE]; /* empty while there is no connection */
	char last_error[ZKL_ERROR_SIZE];
	bool was_connected; /* ever; only the worker reads it */
	uint64 roots_added; /* counts the roots found fit for use; "roots" keeps the latest */
	char roots[ZKL_KNOWN_ROOTS][ZKL_ROOT_MAX + 1];
	ZklRootReport root;			/* the server-wide one */
	ZklRootReport refused_root; /* the last other one that was refused */
	ZklServer split[2];			/* while is_split: two servers of different ensembles */
	int server_count;			/* the servers, as of the last check that a backend asked for */
	ZklServerReport servers[ZKL_SERVERS_MAX];

	/* These are read with no lock. */
	_Atomic bool is_split;
	_Atomic int64 worker_ran_us;
	_Atomic int64 round_trip_us;
	_Atomic uint32 ended_epoch; /* of the holders that ended_by concerns */
	_Atomic ZklSessionEnd ended_by;
	_Atomic uint64 checks_done;

	/* Backends write these, with no lock. */
	_Atomic uint64 checks_wanted; /* checks of all servers and the root */
	_Atomic bool doubts_root;	  /* ZooKeeper has rejected a request */
} ZklStatusBoard;

#endif

/*
 * compat.h
 *	  All that differs between PostgreSQL 14 and 18.
 */
#ifndef ZKL_SHARED_COMPAT_H
#define ZKL_SHARED_COMPAT_H

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 140000
#error "zklock needs PostgreSQL 14 or later"
#endif

/* From libpq/libpq.h, which would make every build need the Kerberos headers. */
extern bool pq_check_connection(void);

/* The header of struct Port is avoided for the same reason. The socket is its first member. */
#define zkl_frontend_socket() (*(const pgsocket *) MyProcPort)

/* The names of these differ between versions, and their values do not. */
#define ZKL_WAIT_CLASS_MASK 0xFF000000U
#define ZKL_WAIT_CLASS_BUFFER_PIN 0x04000000U

#if PG_VERSION_NUM >= 150000
#include "access/xlogrecovery.h"

#define zkl_flushed_lsn() GetFlushRecPtr(NULL)
#define zkl_max_backends() MaxBackends
#define zkl_current_timeline() GetWALInsertionTimeLine()
#define ZKL_HOOK_SHMEM_REQUEST(previous, hook)                                                     \
	((previous) = shmem_request_hook, shmem_request_hook = (hook))
#define zkl_report_unknown_settings() ((void) 0)
#else
#include "postmaster/autovacuum.h"
#include "replication/walsender.h"

/* Shared memory is asked for while libraries load, before MaxBackends is set. */
#define zkl_max_backends()                                                                         \
	(MaxConnections + autovacuum_max_workers + 1 + max_worker_processes + max_wal_senders)
#define ZKL_HOOK_SHMEM_REQUEST(previous, hook) (hook)()
#define zkl_flushed_lsn() GetFlushRecPtr()
#define zkl_current_timeline() ThisTimeLineID
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)

/* A prefix cannot be reserved, so a SET or a reload accepts any name: look again after each. */
#define zkl_report_unknown_settings() EmitWarningsOnPlaceholders("zklock")
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"

#define zkl_execute_aclcheck(function)                                                             \
	object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE)
#else
#define zkl_execute_aclcheck(function) pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE)
#endif

#if PG_VERSION_NUM >= 170000
#define zkl_backend_index() MyProcNumber
#define zkl_backend_index_of(virtual_xid) ((virtual_xid).procNumber)
#define zkl_create_wait_set(events) CreateWaitEventSet(NULL, events)
#define zkl_wait_event(name) WaitEventExtensionNew(name)
#define zkl_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#else
#include "storage/backendid.h"

#define zkl_backend_index() (MyBackendId - 1)
#define zkl_backend_index_of(virtual_xid) ((virtual_xid).backendId - 1)
#define zkl_create_wait_set(events) CreateWaitEventSet(TopMemoryContext, events)
#define zkl_wait_event(name) ((void) (name), PG_WAIT_EXTENSION)
#define zkl_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#endif

#endif

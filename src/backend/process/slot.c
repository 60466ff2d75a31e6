/*
 * slot.c
 *	  Takes a slot at a backend's first use of zklock, and leaves it clean at its exit.
 */
#include "postgres.h"

#include "backend/lock/holds.h"
#include "backend/lock/hooks.h"
#include "backend/process/activity.h"
#include "backend/process/signals.h"
#include "backend/process/slot.h"
#include "core/check.h"
#include "core/lock/request.h"
#include "shared/compat.h"

ZklSlot *zkl_slot;

static void
set_pid(int pid)
{
	LWLockAcquire(&zkl_slot->pid_lock, LW_EXCLUSIVE);
	zkl_slot->pid = pid;
	zkl_slot->termination = ZKL_NOT_TERMINATED;
	zkl_slot->terminated_at = 0;
	zkl_slot->logged_delay_us = 0;
	zkl_slot->has_tcp_client = false;
	LWLockRelease(&zkl_slot->pid_lock);
}

/* In before_shmem_exit, the transaction that the locks protect would still be open. */
static void
detach(int code, Datum argument)
{
	zkl_holds_release_transaction(ZKL_LASTING_LEVEL);
	zkl_holds_release_both_session_scopes();
	zkl_step_begin();
	zkl_owner_stop_awaiting(&zkl_slot->owner);
	zkl_slot->owner.vanished = NULL;
	zkl_step_end();
	set_pid(0);
	zkl_slot = NULL;
}

void
zkl_slot_attach(void)
{
	if (likely(zkl_slot != NULL))
		return;
	if (zkl_shared == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("zklock was not loaded at server start"),
				errhint("Add zklock to \"shared_preload_libraries\" and restart the server."));
	ZKL_CHECK(zkl_backend_index() >= 0 && zkl_backend_index() < zkl_shared->slot_count);
	zkl_activity_introduce(&zkl_shared->slots[zkl_backend_index()]);
	zkl_holds_init();
	zkl_hooks_register_callbacks();
	on_shmem_exit(detach, 0);
	zkl_signals_install();
	zkl_slot = &zkl_shared->slots[zkl_backend_index()];
	zkl_slot->latch = MyLatch;
	set_pid(MyProcPid);
}

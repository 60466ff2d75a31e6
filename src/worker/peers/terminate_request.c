/*
 * terminate_request.c
 *	  Finds the holder that a terminate request names, and ends it.
 */
#include "postgres.h"

#include "worker/peers/terminate_request.h"
#include "worker/watchdog/holders.h"

/* The slot of the backend that holds this request, or NULL. */
static ZklSlot *
find_holder(const ZklQuestion *question, ZklKey *key, int *pid)
{
	ZklSlot *slot = NULL;
	const ZklLock *lock;

	if (question->name.len == 0)
		return NULL;
	zkl_key_init(key, question->root.len > 0 ? question->root.bytes : "", question->root.len,
				 question->name.bytes, question->name.len);
	LWLockAcquire(zkl_shared->table_lock, LW_SHARED);
	lock = zkl_table_find(zkl_shared->table, key);
	if (lock != NULL)
	{
		ZKL_EACH(ZklTicket, ticket, &lock->tickets)
		{
			ZKL_EACH(ZklRequest, request, &ticket->holders)
			{
				if (request->id == question->request)
					slot = ZKL_CONTAINER(ZklSlot, owner, request->owner);
			}
		}
	}
	*pid = slot != NULL ? slot->activity.pid : 0;
	LWLockRelease(zkl_shared->table_lock);
	return slot;
}

/* The question names one hold, so that however late it comes, it spares the next holder. */
bool
zkl_terminate_request_serve(const ZklQuestion *question)
{
	ZklTerminateRequest request = {.asker_len = Min(question->asker.len, ZKL_ASKER_MAX)};
	int pid;
	ZklSlot *slot = find_holder(question, &request.key, &pid);
	bool is_there;

	if (slot == NULL)
		return false;
	if (request.asker_len > 0)
		memcpy(request.asker, question->asker.bytes, request.asker_len);
	LWLockAcquire(&slot->pid_lock, LW_EXCLUSIVE);
	is_there = slot->pid == pid;
	if (is_there && slot->termination == ZKL_NOT_TERMINATED)
	{
		slot->terminate_request = request;
		zkl_holders_end(slot, ZKL_TERMINATED_ON_REQUEST);
	}
	LWLockRelease(&slot->pid_lock);
	return is_there;
}

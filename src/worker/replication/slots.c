/*
 * slots.c
 *	  Reads the replication slots and the walsenders from PostgreSQL's shared memory.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"

#include "worker/replication/slots.h"

typedef struct Sender
{
	bool is_streaming;
	XLogRecPtr written;
	TimestampTz reported_at;
} Sender;

static Sender
read_sender(WalSnd *shared, int pid)
{
	Sender sender = {0};

	SpinLockAcquire(&shared->mutex);
	if (pid != 0 && shared->pid == pid && shared->state >= WALSNDSTATE_CATCHUP)
		sender = (Sender){true, shared->write, shared->replyTime};
	SpinLockRelease(&shared->mutex);
	return sender;
}

static Sender
find_sender(int pid)
{
	for (int i = 0; i < max_wal_senders; i++)
		if (WalSndCtl->walsnds[i].pid == pid)
			return read_sender(&WalSndCtl->walsnds[i], pid);
	return (Sender){0};
}

bool
zkl_slots_has_connected_replicas(void)
{
	for (int i = 0; i < max_wal_senders; i++)
		if (WalSndCtl->walsnds[i].pid != 0 && WalSndCtl->walsnds[i].state >= WALSNDSTATE_CATCHUP)
			return true;
	return false;
}

bool
zkl_slots_has_replicas(void)
{
	for (int i = 0; i < max_replication_slots; i++)
		if (ReplicationSlotCtl->replication_slots[i].in_use)
			return true;
	return zkl_slots_has_connected_replicas();
}

/* The caller shares ReplicationSlotControlLock. */
static bool
read_slot(int index, ReplicationSlotPersistentData *data, int *pid)
{
	ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[index];

	if (!slot->in_use)
		return false;
	SpinLockAcquire(&slot->mutex);
	*data = slot->data;
	*pid = slot->active_pid;
	SpinLockRelease(&slot->mutex);
	return true;
}

/*
 * A subscriber reports between messages, so it has applied all that it says it has "written". Its
 * own "applied" would lag: that stays at the last commit it was sent, until that is flushed.
 */
void
zkl_slots_read(ZklPosition *position)
{
	ReplicationSlotPersistentData data;
	int pid;

	position->slot_count = 0;
	position->standbys_have = PG_UINT64_MAX;
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		Sender sender;

		if (!read_slot(i, &data, &pid))
			continue;
		if (!OidIsValid(data.database))
		{
			position->standbys_have = Min(position->standbys_have, data.restart_lsn);
			continue;
		}
		sender = find_sender(pid);
		zkl_position_add_slot(
			position, (ZklSlotProgress){.slot = zkl_position_hash_slot(NameStr(data.name)),
										.applied = Max(sender.written, data.confirmed_flush),
										.durable = data.confirmed_flush,
										.reported_at = sender.reported_at,
										.sender = sender.reported_at != 0 ? pid : 0});
	}
	LWLockRelease(ReplicationSlotControlLock);
}

bool
zkl_slots_standbys_have(uint64 lsn)
{
	bool have_it = true;

	for (int i = 0; i < max_wal_senders; i++)
	{
		Sender sender = read_sender(&WalSndCtl->walsnds[i], WalSndCtl->walsnds[i].pid);

		have_it &= !sender.is_streaming || sender.written >= lsn;
	}
	return have_it;
}

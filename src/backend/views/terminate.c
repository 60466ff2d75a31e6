/*
 * terminate.c
 *	  zk_terminate_holder: finds a lock's holders, and has each one's own instance end it.
 *
 * No ticket is ever deleted for this: the lock moves on only once its holder has exited.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "backend/lock/arguments.h"
#include "backend/process/slot.h"
#include "backend/views/lock_listing.h"
#include "shared/backend_call.h"
#include "shared/settings.h"

#define ASKER_FORMAT "role \"%s\", process %d on instance \"%s\""

StaticAssertDecl(sizeof(ASKER_FORMAT) + NAMEDATALEN + sizeof("2147483647") +
						 ZKL_INSTANCE_NAME_SIZE <=
					 ZKL_ASKER_MAX,
				 "an asker must fit into a question");
StaticAssertDecl(ZKL_FRAME_OVERHEAD + ZKL_ROOT_MAX + ZKL_NAME_MAX + ZKL_ASKER_MAX <=
					 ZKL_CALL_DATA_SIZE,
				 "a question must fit into a call");

/* Names the role that logged in, as the views do. The holder's backend escapes the whole text. */
static ZklText
describe_caller(void)
{
	char instance[ZKL_INSTANCE_NAME_SIZE];

	zkl_settings_instance_name(instance);
	return zkl_text(psprintf(ASKER_FORMAT, zkl_slot->activity.user, MyProcPid, instance));
}

static void
warn_out_of_reach(const ZklKey *key, const ZklEntry *holder)
{
	ZklText instance = holder->instance->name;

	ereport(WARNING, errcode(ERRCODE_OBJECT_IN_USE),
			holder->instance->session == 0
				? errmsg("zklock lock \"%s\" is held by a client other than zklock",
						 zkl_name_for_message(key))
				: errmsg("zklock lock \"%s\" is held by instance \"%s\", which does not answer",
						 zkl_name_for_message(key),
						 zkl_text_for_message(instance.bytes, instance.len)),
			errhint("Stop the holder where it runs. The lock moves on when its session ends."));
}

static bool
end_holder(const ZklKey *key, const ZklEntry *holder)
{
	ZklClusterSnapshot cluster;

	if (holder->backend.pid == 0)
	{
		warn_out_of_reach(key, holder);
		return false;
	}
	cluster = zkl_ask_peers(&(ZklQuestion){.topic = ZKL_ASK_TO_TERMINATE,
										   .session = holder->instance->session,
										   .request = holder->id,
										   .root = holder->root,
										   .name = holder->name,
										   .asker = describe_caller()});
	if (!cluster.instances[cluster.instance_count - 1].answered)
		warn_out_of_reach(key, holder);
	return cluster.entry_count > 0;
}

PG_FUNCTION_INFO_V1(zk_terminate_holder);
Datum
zk_terminate_holder(PG_FUNCTION_ARGS)
{
	const ZklEntry *own = NULL;
	ZklClusterSnapshot cluster;
	ZklKey key;
	int ended = 0;

	zkl_slot_attach();
	zkl_key_from_text(&key, PG_GETARG_TEXT_PP(0));
	cluster = zkl_lock_listing_of_lock(&key);
	for (int i = 0; i < cluster.entry_count && cluster.entries[i].granted; i++)
	{
		const ZklEntry *holder = &cluster.entries[i];

		if (holder->instance == cluster.instances && holder->backend.pid == MyProcPid)
			own = holder;
		else
			ended += end_holder(&key, holder);
	}

	/* The calling backend is ended last, or it would not live to end the other holders. */
	if (own != NULL)
		ended += end_holder(&key, own);
	PG_RETURN_INT32(ended);
}

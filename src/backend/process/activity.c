/*
 * activity.c
 *	  Publishes this backend's identity and counters.
 */
#include "postgres.h"

#include "commands/dbcommands.h"

#include "backend/process/activity.h"
#include "backend/process/slot.h"
#include "shared/compat.h"

void
zkl_activity_introduce(ZklSlot *slot)
{
	ZklActivity *activity = &slot->activity;
	Oid role = GetAuthenticatedUserId();
	const char *user = GetUserNameFromId(role, true);
	const char *database = get_database_name(MyDatabaseId);

	zkl_step_begin();
	activity->pid = MyProcPid;
	activity->role = role;
	strlcpy(activity->user, user ? user : "", NAMEDATALEN);
	strlcpy(activity->database, database ? database : "", NAMEDATALEN);
	strlcpy(activity->application, application_name, NAMEDATALEN);
	zkl_step_end();
}

void
zkl_activity_refresh(void)
{
	if (zkl_slot == NULL ||
		strncmp(zkl_slot->activity.application, application_name, NAMEDATALEN - 1) == 0)
		return;
	zkl_step_begin();
	strlcpy(zkl_slot->activity.application, application_name, NAMEDATALEN);
	zkl_step_end();
}

void
zkl_activity_count(ZklCounter counter, uint64 amount)
{
	zkl_count(zkl_slot->activity.counters, counter, amount);
}

/*
 * errand.c
 *	  Passes errands to the worker through this backend's slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "backend/arguments.h"
#include "backend/errand.h"
#include "backend/errors.h"
#include "backend/slot.h"
#include "backend/wait.h"
#include "core/check.h"
#include "shared/settings.h"

static void
post(ZklErrandKind kind, const ZklCommand *command)
{
	ZklErrand *errand = &zkl_slot->errand;

	ZKL_CHECK(command->data_len <= ZKL_ERRAND_DATA_SIZE && strlen(command->path) < ZKL_PATH_SIZE);
	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	errand->id++;
	errand->kind = kind;
	errand->command = *command;
	strlcpy(errand->path, command->path, ZKL_PATH_SIZE);
	if (command->data_len > 0)
		memcpy(errand->data, command->data, command->data_len);
	errand->overflow = DSM_HANDLE_INVALID;
	errand->state = ZKL_ERRAND_QUEUED;
	dlist_push_tail(&zkl_shared->errands, &errand->link);
	zkl_shared->has_errands = true;
	LWLockRelease(zkl_shared->errand_lock);
	zkl_process_wake(&zkl_shared->worker);
}

static void
withdraw(int code, Datum argument)
{
	ZklErrand *errand = &zkl_slot->errand;

	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	if (errand->state == ZKL_ERRAND_QUEUED)
		dlist_delete(&errand->link);
	errand->state = ZKL_ERRAND_IDLE;
	zkl_shared->has_errands = !dlist_is_empty(&zkl_shared->errands);
	LWLockRelease(zkl_shared->errand_lock);
	if (errand->overflow != DSM_HANDLE_INVALID)
		dsm_unpin_segment(errand->overflow);
}

static ZklAnswer
copy_answer(void)
{
	const ZklErrand *errand = &zkl_slot->errand;
	ZklAnswer answer = errand->answer;
	char *data = palloc(answer.data_len + 1);
	dsm_segment *segment =
		errand->overflow != DSM_HANDLE_INVALID ? dsm_attach(errand->overflow) : NULL;

	memcpy(data, segment ? dsm_segment_address(segment) : errand->data, answer.data_len);
	data[answer.data_len] = '\0';
	answer.data = data;
	if (segment != NULL)
		dsm_detach(segment);
	return answer;
}

ZklAnswer
zkl_errand_run(ZklErrandKind kind, const ZklCommand *command, int64 began_us)
{
	ZklAnswer answer;

	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	{
		post(kind, command);
		while (zkl_slot->errand.state != ZKL_ERRAND_ANSWERED)
			zkl_wait_for_answer(began_us);
		answer = copy_answer();
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	withdraw(0, 0);
	if (answer.found_no_room)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("zklock has no shared memory segment for a long answer"),
				errhint("Retry when fewer parallel queries run, or see the server's log."));
	return answer;
}

ZklAnswer
zkl_errand_repeat(ZklErrandKind kind, const ZklCommand *command)
{
	int64 began_us = zkl_now_us();
	ZklAnswer answer;

	do
		answer = zkl_errand_run(kind, command, began_us);
	while (answer.lost);
	return answer;
}

ZklAnswer
zkl_errand_run_quietly(const ZklCommand *command, int64 until_us)
{
	ZklErrand *errand = &zkl_slot->errand;
	ZklAnswer answer = {.status = ZKL_OTHER_ERROR};

	post(ZKL_ERRAND_COMMAND, command);
	while (errand->state != ZKL_ERRAND_ANSWERED && zkl_wait_quietly(until_us))
		continue;
	SetLatch(MyLatch);
	if (errand->state == ZKL_ERRAND_ANSWERED && errand->overflow == DSM_HANDLE_INVALID)
		answer = errand->answer;
	answer.data = errand->data;
	withdraw(0, 0);
	return answer;
}

char **
zkl_errand_take_names(ZklText *data, int *count)
{
	const char *end = data->bytes + data->len;
	const char *at = data->bytes;
	char **names;

	for (*count = 0; at < end && *at != '\0'; at += strlen(at) + 1)
		++*count;
	names = palloc(*count * sizeof(char *));
	at = data->bytes;
	for (int i = 0; i < *count; i++, at += strlen(at) + 1)
		names[i] = unconstify(char *, at);
	at += at < end;
	*data = (ZklText){at, (int) (end - at)};
	return names;
}

void
zkl_root_restore(void)
{
	ZklAnswer answer =
		zkl_errand_repeat(ZKL_ERRAND_PREPARE_ROOT, &(ZklCommand){.path = zkl_settings.root});

	if (answer.status == ZKL_NODE_EXISTS)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("zklock root \"%s\" is nested with root \"%s\"",
					   zkl_text_for_message(zkl_settings.root, zkl_settings.root_len),
					   zkl_text_for_message(answer.data, answer.data_len)),
				errhint("Set \"zklock.root\" so that neither is inside the other. If the other is "
						"out of use, delete its child \"%s\".",
						ZKL_RECORDS));
	if (answer.status == ZKL_NO_NODE)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("the chroot in \"zklock.hosts\" does not exist in ZooKeeper"),
				errhint("Create that znode, or move the path into \"zklock.root\"."));
	if (answer.status != ZKL_OK)
		zkl_error_rejected(answer.status, zkl_settings.root);
}

void
zkl_root_require(void)
{
	static char fit_root[ZKL_ROOT_MAX + 1] = "none";
	static uint32 fit_generation;
	uint32 generation = zkl_shared->roots_generation;

	zkl_settings_require_usable();
	if (generation == fit_generation && strcmp(fit_root, zkl_settings.root) == 0)
		return;
	if (!zkl_root_is_known(zkl_settings.root))
		zkl_root_restore();
	strlcpy(fit_root, zkl_settings.root, sizeof(fit_root));
	fit_generation = generation;
}

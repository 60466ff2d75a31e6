/*
 * errand.c
 *	  Passes errands to the worker through this backend's slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "backend/errand.h"
#include "backend/outage.h"
#include "backend/slot.h"
#include "backend/wait.h"
#include "core/check.h"

static void
post(ZklErrandKind kind, const ZklOp *op)
{
	ZklErrand *errand = &zkl_slot->errand;

	ZKL_CHECK(op->data_len <= ZKL_ERRAND_DATA_SIZE && strlen(op->path) < ZKL_PATH_SIZE);
	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	errand->id++;
	errand->kind = kind;
	errand->op = *op;
	strlcpy(errand->path, op->path, ZKL_PATH_SIZE);
	if (op->data_len > 0)
		memcpy(errand->data, op->data, op->data_len);
	errand->overflow = DSM_HANDLE_INVALID;
	errand->state = ZKL_ERRAND_QUEUED;
	dlist_push_tail(&zkl_shared->errands, &errand->link);
	zkl_shared->has_errands = true;
	LWLockRelease(zkl_shared->errand_lock);
	zkl_process_wake(&zkl_shared->worker);
}

/* Under the errand lock. The readers of one query share its segment. */
static bool
has_other_readers(dsm_handle overflow)
{
	for (int i = 0; i < zkl_shared->slot_count; i++)
		if (zkl_shared->slots[i].errand.overflow == overflow)
			return true;
	return false;
}

static void
withdraw(int code, Datum argument)
{
	ZklErrand *errand = &zkl_slot->errand;
	dsm_handle overflow;
	bool is_last_reader;

	LWLockAcquire(zkl_shared->errand_lock, LW_EXCLUSIVE);
	overflow = errand->overflow;
	errand->overflow = DSM_HANDLE_INVALID;
	is_last_reader = overflow != DSM_HANDLE_INVALID && !has_other_readers(overflow);
	if (errand->state == ZKL_ERRAND_QUEUED)
		dlist_delete(&errand->link);
	errand->state = ZKL_ERRAND_IDLE;
	zkl_shared->has_errands = !dlist_is_empty(&zkl_shared->errands);
	LWLockRelease(zkl_shared->errand_lock);
	if (is_last_reader)
		dsm_unpin_segment(overflow);
}

static ZklReply
copy_answer(void)
{
	const ZklErrand *errand = &zkl_slot->errand;
	ZklReply reply = errand->reply;
	char *data = palloc(reply.data_len + 1);
	dsm_segment *segment =
		errand->overflow != DSM_HANDLE_INVALID ? dsm_attach(errand->overflow) : NULL;

	memcpy(data, segment ? dsm_segment_address(segment) : errand->data, reply.data_len);
	data[reply.data_len] = '\0';
	reply.data = data;
	if (segment != NULL)
		dsm_detach(segment);
	return reply;
}

ZklReply
zkl_errand_run(ZklErrandKind kind, const ZklOp *op, int64 began_us)
{
	/* These wait for their turn, which is no outage as long as the turns go on. */
	bool takes_turns = kind == ZKL_ERRAND_POLL || kind == ZKL_ERRAND_LISTINGS;
	ZklReply reply;

	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	{
		post(kind, op);
		while (zkl_slot->errand.state != ZKL_ERRAND_ANSWERED)
			zkl_wait_for_answer(takes_turns ? zkl_later(began_us, zkl_shared->reads_advanced_us)
											: began_us);
		reply = copy_answer();
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	withdraw(0, 0);
	if (zkl_slot->errand.found_no_room)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("zklock has no shared memory segment for a long answer"),
				errhint("Retry when fewer parallel queries run, or see the server's log."));
	return reply;
}

ZklReply
zkl_errand_repeat(ZklErrandKind kind, const ZklOp *op)
{
	int64 began_us = zkl_now_us();
	ZklReply reply;

	do
		reply = zkl_errand_run(kind, op, began_us);
	while (reply.lost);
	return reply;
}

static ZklReply
run_quietly(ZklErrandKind kind, const ZklOp *op, int64 until_us)
{
	ZklErrand *errand = &zkl_slot->errand;
	ZklReply reply = {.status = ZKL_OTHER_ERROR};

	post(kind, op);
	while (errand->state != ZKL_ERRAND_ANSWERED && zkl_wait_quietly(until_us))
		continue;
	SetLatch(MyLatch);
	if (errand->state == ZKL_ERRAND_ANSWERED && errand->overflow == DSM_HANDLE_INVALID)
		reply = errand->reply;
	reply.data = errand->data;
	withdraw(0, 0);
	return reply;
}

ZklReply
zkl_errand_run_quietly(const ZklOp *op, int64 until_us)
{
	return run_quietly(ZKL_ERRAND_COMMAND, op, until_us);
}

ZklPipeline
zkl_pipeline_begin(void)
{
	return (ZklPipeline){.failures = zkl_slot->errand.pipeline_failures};
}

bool
zkl_pipeline_send(ZklPipeline *pipeline, const ZklOp *op, int64 until_us)
{
	ZklReply reply = run_quietly(ZKL_ERRAND_PIPELINED, op, until_us);

	pipeline->is_broken |= reply.lost || reply.status != ZKL_OK;
	return !pipeline->is_broken;
}

bool
zkl_pipeline_await(const ZklPipeline *pipeline, int64 until_us)
{
	const ZklErrand *errand = &zkl_slot->errand;

	while (!pipeline->is_broken && errand->pipelined > 0 && zkl_wait_quietly(until_us))
		continue;
	SetLatch(MyLatch);
	return !pipeline->is_broken && errand->pipelined == 0 &&
		   errand->pipeline_failures == pipeline->failures;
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

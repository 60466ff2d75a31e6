/*
 * answers.c
 *	  Takes the snapshot that a question asks for.
 */
#include "postgres.h"

#include "shared/peers/instance_snapshot.h"
#include "shared/state.h"
#include "worker/deadlock/postgres_waits.h"
#include "worker/peers/answers.h"
#include "worker/peers/terminate_request.h"

void
zkl_answer_continue(StringInfo out, const ZklQuestion *question, ZklSnapshotCursor *cursor,
					int enough)
{
	static const ZklQuestion counters = {.topic = ZKL_ASK_COUNTERS};
	int start = out->len;

	if (cursor->is_done)
		return;
	if (question->session != 0 && question->session != zkl_shared->table->session)
		question = &counters;

	/* A terminate request's answer may have to be taken back, so it is written all at once. */
	zkl_snapshot_continue(out, question, cursor,
						  question->topic == ZKL_ASK_TO_TERMINATE ? PG_INT32_MAX : enough);
	if (!cursor->is_done)
		return;

	/*
	 * PostgreSQL's lock waits are read after the requests: a backend that was seen waiting has
	 * released nothing since.
	 */
	if (question->topic == ZKL_ASK_WAITS)
		zkl_postgres_waits_append(out);
	else if (question->topic == ZKL_ASK_TO_DETECT)
		zkl_shared->wants_detection = true;
	else if (question->topic == ZKL_ASK_TO_TERMINATE && !zkl_terminate_request_serve(question))
	{
		out->len = start;
		zkl_snapshot_take(out, &counters);
	}
}

void
zkl_answer(StringInfo out, const ZklQuestion *question)
{
	zkl_answer_continue(out, question, &(ZklSnapshotCursor){0}, PG_INT32_MAX);
}

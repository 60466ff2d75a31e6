/*
 * outbox.c
 *	  Numbers the calls, gathers writes into batches, and keeps each call until its reply arrives.
 */
#include <string.h>

#include "core/lock/ticket.h"
#include "core/session/outbox.h"

/*
 * ZooKeeper drops a connection that sends a call over 1 MB. A batch of this size stays far below
 * that, even with one more lock's ops added.
 */
#define BATCH_BYTES (128 * 1024)

ZklLockOp
zkl_lock_op(const ZklStep *step, ZklVerb verb, ZklLock *lock, ZklTicket *ticket)
{
	ZklLockOp op = {.verb = verb, .lock = lock, .ticket = ticket};

	if (ticket != NULL)
	{
		ZklNode node = zkl_ticket_node(step->table, ticket);

		op.serial = ticket->serial;
		if (verb == ZKL_VERB_CREATE_TICKET)
			zkl_node_format_prefix(&node, op.node);
		else
			zkl_node_format(&node, op.node);
	}
	return op;
}

void
zkl_lock_op_set_node(ZklLockOp *op, const char *node)
{
	size_t size = strlen(node) + 1;

	ZKL_CHECK(size <= sizeof(op->node));
	memcpy(op->node, node, size);
}

ZklTicket *
zkl_lock_op_ticket(const ZklLockOp *op)
{
	return op->ticket != NULL && op->ticket->serial == op->serial ? op->ticket : NULL;
}

bool
zkl_outbox_has_room(const ZklSession *session)
{
	return session->ops_planned - session->ops_replied + session->staged < ZKL_RING_OPS / 2;
}

bool
zkl_outbox_is_full(const ZklSession *session)
{
	return session->ops_planned - session->ops_replied + 1 >= ZKL_RING_OPS;
}

static void
add_call(ZklStep *step, ZklSession *session, const ZklLockOp *ops, int count)
{
	ZklCall *call = &session->calls[session->calls_planned++ % ZKL_RING_OPS];

	ZKL_CHECK(session->ops_planned - session->ops_replied + count <= ZKL_RING_OPS);
	*call = (ZklCall){.number = step->table->next_call++,
					  .first_op = session->ops_planned,
					  .op_count = count,
					  .is_write = zkl_verb_writes(ops[0].verb),
					  .sent_us = step->now_us,
					  .anchor_us = session->proof.anchor_us};
	for (int i = 0; i < count; i++)
		session->ops[session->ops_planned++ % ZKL_RING_OPS] = ops[i];
	session->last_call_us = step->now_us;
	if (call->is_write)
	{
		session->writes_in_flight++;
		session->last_write = call->number;
		session->last_write_us = step->now_us;
		session->wants_write = false;
	}
}

void
zkl_outbox_send(ZklStep *step, ZklSession *session, ZklLockOp op)
{
	if (op.lock != NULL)
		op.lock->ops++;
	add_call(step, session, &op, 1);
}

void
zkl_outbox_stage(ZklSession *session, ZklLockOp op)
{
	ZKL_CHECK(session->staged < ZKL_BATCH_OPS + ZKL_LOCK_OPS);
	op.lock->ops++;
	session->batch[session->staged++] = op;
	session->staged_bytes += op.lock->directory_len;
}

bool
zkl_outbox_batch_is_full(const ZklSession *session)
{
	return session->staged >= ZKL_BATCH_OPS || session->staged_bytes >= BATCH_BYTES;
}

void
zkl_outbox_flush(ZklStep *step, ZklSession *session)
{
	if (session->staged > 0)
		add_call(step, session, session->batch, session->staged);
	else if (session->wants_write && !zkl_outbox_is_full(session))
		zkl_outbox_send(step, session, (ZklLockOp){.verb = ZKL_VERB_CHECK});
	session->staged = 0;
	session->staged_bytes = 0;
}

/*
 * In an ensemble any server may lag. Even the leader does: it tells the followers of a commit
 * before applying the commit, and replies to a sync from what it has applied. So only a preceding
 * write makes a read current there.
 */
static bool
reads_are_current(const ZklSession *session)
{
	return session->standalone || !ZKL_OBEYS(ZKL_RULE_WRITE_BEFORE_REFUSAL);
}

uint64_t
zkl_outbox_as_of(const ZklSession *session, const ZklCall *read)
{
	return reads_are_current(session) ? read->number : session->last_replied_write;
}

bool
zkl_outbox_needs_write(const ZklSession *session, uint64_t call)
{
	return !reads_are_current(session) && session->last_write < call;
}

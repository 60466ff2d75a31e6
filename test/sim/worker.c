/*
 * worker.c
 *	  Drives the core's session over a connection, and finds another when that fails.
 *
 * It runs only when a message arrives, its latch is set or the time that the core named has come.
 */
#include <string.h>

#include "checkers.h"
#include "core/lock/eviction.h"
#include "core/lock/rest.h"
#include "replicas.h"

static const char *const op_names[] = {"check", "create",		"create-ephemeral", "create-ticket",
									   "set",	"delete",		"exists",			"get",
									   "list",	"unwatch-data", "unwatch-children"};

static void
copy_op(const Instance *instance, const ZklLockOp *from, Op *op)
{
	*op = (Op){.verb = from->verb, .watch = from->watch, .serial = from->serial, .name = ""};
	if (from->lock != NULL)
	{
		op->lock = zkl_key_name(&from->lock->key)[0] - '0';
		op->name = sim_copy(from->node);
	}
	if (from->verb == ZKL_VERB_CREATE_TICKET || from->verb == ZKL_VERB_SET)
	{
		char data[ZKL_NODE_DATA_SIZE];

		zkl_node_format_data(from->flags, (char[]){instance->name, '\0'}, data);
		op->data = sim_copy(data);
	}
}

static void
send_call(Instance *instance, const ZklCall *call)
{
	Worker *worker = &instance->worker;
	Message *message = NEW(Message);

	message->connection = worker->connection;
	message->ops = sim_allocate((1 + call->op_count) * sizeof(Op));
	message->op_count = call->is_write && positions_add_rider(instance, call, message->ops);
	for (int i = 0; i < call->op_count; i++)
	{
		Op *op = &message->ops[message->op_count++];

		copy_op(instance, zkl_session_op(worker->session, call, i), op);
		TRACE("%c: > #%d %s %d/%s %s%s", instance->name, (int) call->number, op_names[op->verb],
			  op->lock, op->name, op->data ? op->data : "", op->watch ? "watched" : "");
	}
	worker->calls++;
	worker->multis += call->is_write && message->ops->verb != ZKL_VERB_CHECK;
	connection_send(message);
}

/* What the core asks of the worker within the worker's own step, planning has to cover. */
static void
end_step(Instance *instance, ZklStep *step)
{
	step->wake_worker = false;
	instance_end_step(instance, step);
}

static void
sweep(Instance *instance, ZklStep *step)
{
	Worker *worker = &instance->worker;

	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (worker->unswept >> lock & 1 &&
			(tree_find(lock, "", worker->connection->server->applied_zxid) == NULL ||
			 zkl_rest_sweep(step, &lock_keys[lock], DIRECTORY_LEN)))
			worker->unswept &= ~(1U << lock);
	}
}

static void disconnect(Instance *instance, bool expired, int64_t pause_us);

static void
plan(void *subject)
{
	Instance *instance = subject;
	Worker *worker = &instance->worker;
	ZklStep step = instance_begin_step(instance);
	const ZklCall *call;
	int64_t wake_us;

	/* The session from before a crash keeps its locks until its commits are published. */
	if (instance->crashed != NULL && positions_are_published(instance))
	{
		instance_close_orphan(instance);
		disconnect(instance, false, 0);
		return;
	}
	positions_work(instance);
	if (worker->unswept != 0 && worker->connected)
		sweep(instance, &step);
	wake_us = zkl_session_plan(&step, worker->session);
	while ((call = zkl_session_next_call(worker->session)) != NULL)
		send_call(instance, call);
	end_step(instance, &step);
	wake_us = zkl_earlier(wake_us, zkl_session_stalls_at(instance->table, worker->session));
	if (worker->connected)
		timer_set(&worker->alarm, instance_true_time(instance, wake_us));
	worker->turns++;
	check_worker_is_bounded(instance);
	check_watches(instance);
	check_idle_counts(instance);
}

/* A real worker may find several messages in its socket before it plans. */
static void
finish_event(Instance *instance, ZklStep *step)
{
	end_step(instance, step);
	if (sim_chance(20))
		latch_set(&instance->worker.latch);
	else
		plan(instance);
}

static void
hang_up(Worker *worker)
{
	if (worker->connection != NULL)
		connection_hang_up(worker->connection);
	worker->connection = NULL;
	worker->connected = false;
}

static void
disconnect(Instance *instance, bool expired, int64_t pause_us)
{
	Worker *worker = &instance->worker;
	ZklStep step = instance_begin_step(instance);

	TRACE("%c: disconnected%s", instance->name, expired ? ": session expired" : "");
	hang_up(worker);
	positions_disconnect(instance);
	zkl_session_disconnected(&step, worker->session);
	if (expired)
	{
		worker->saved = NULL;
		zkl_session_ended(&step);
	}
	timer_set(&worker->alarm, sim.now_us + pause_us);
	finish_event(instance, &step);
}

static void
ring(void *subject)
{
	Instance *instance = subject;
	Worker *worker = &instance->worker;

	if (worker->connection == NULL)
	{
		Server *server = &ensemble.servers[worker->next_server++ % setup.servers];

		TRACE("%c: connects to server %d", instance->name, server->index);
		worker->attempt_us = instance_clock(instance);
		worker->connection = connection_open(instance, server, worker->saved);
		timer_set(&worker->alarm, sim.now_us + zkl_later(ZKL_SECOND / 4, setup.timeout_us / 16));
	}
	else if (!worker->connected ||
			 zkl_session_stalls_at(instance->table, worker->session) <= instance_clock(instance))
		disconnect(instance, false, 0);
	else
		plan(instance);
}

void
worker_start(Instance *instance)
{
	Worker *worker = &instance->worker;

	timer_init(&worker->latch, &worker->process, plan, instance);
	timer_init(&worker->alarm, &worker->process, ring, instance);
	memset(worker->session, 0, sizeof(ZklSession));
	positions_start_worker(instance);
	disconnect(instance, false, 0);
}

void
worker_stop(Instance *instance)
{
	hang_up(&instance->worker);
	timer_set(&instance->worker.latch, ZKL_NEVER);
	timer_set(&instance->worker.alarm, ZKL_NEVER);
}

void
worker_sweep(Instance *instance)
{
	instance->worker.unswept = (1U << setup.locks) - 1;
	latch_set(&instance->worker.latch);
}

void
worker_end_idle_tickets(void *subject)
{
	Instance *instance = subject;
	ZklStep step = instance_begin_step(instance);

	if (!instance->running)
		return;
	TRACE("%c: ends its idle tickets", instance->name);
	zkl_eviction_end_all(&step);
	REQUIRE(zkl_list_is_empty(&instance->table->idle), "idle: room", "%c has kept a ticket",
			instance->name);
	finish_event(instance, &step);
}

static bool
is_current(const Connection *connection)
{
	return connection == connection->instance->worker.connection;
}

void
worker_take_handshake(void *subject)
{
	Connection *connection = subject;
	Instance *instance = connection->instance;
	Worker *worker = &instance->worker;
	ZklStep step = instance_begin_step(instance);

	if (!is_current(connection))
		return;
	if (connection->session == NULL)
	{
		disconnect(instance, true, 0);
		return;
	}
	TRACE("%c: connected, session %x", instance->name, (unsigned) connection->session->id);
	worker->saved = connection->session;
	worker->connected = true;
	zkl_session_connected(&step, worker->session, worker->saved->id, setup.timeout_us,
						  worker->attempt_us);
	finish_event(instance, &step);
}

void
worker_take_close(void *subject)
{
	Connection *connection = subject;
	Instance *instance = connection->instance;

	if (is_current(connection))
		disconnect(instance, false, instance->worker.connected ? 0 : setup.timeout_us / 40);
}

static void
fill_in_results(ZklSession *session, Message *message)
{
	int64_t *results = sim_allocate(message->op_count * sizeof(int64_t));

	/* A real worker learns it at some time after it has connected. */
	if (sim_chance(50))
		zkl_session_note_zxid(session, (int64_t) (setup.servers > 1) << 32);
	message->reply.results = results;
	for (int i = 0; i < message->op_count; i++)
	{
		ZklNode node;

		results[i] = message->zxid;
		if (message->ops[i].verb == ZKL_VERB_CREATE_TICKET &&
			zkl_node_parse(message->ops[i].created, &node))
			results[i] = node.sequence;
	}
}

void
worker_take_reply(void *subject)
{
	Message *message = subject;
	ZklReply *reply = &message->reply;
	Instance *instance = message->connection->instance;
	ZklSession *session = instance->worker.session;
	ZklStep step = instance_begin_step(instance);
	bool was_proving;

	if (!is_current(message->connection))
		return;
	if (message->ops->lock == POSITIONS)
		positions_take_reply(instance, message);
	if (message->ops[message->op_count - 1].lock == POSITIONS)
	{
		finish_event(instance, &step);
		return;
	}
	TRACE("%c: < #%d %s, status %d %s", instance->name,
		  (int) zkl_session_oldest_call(session)->number, op_names[message->ops->verb],
		  reply->status, reply->data ? reply->data : "");
	if (message->children != NULL)
	{
		ZklNode *queue = sim_allocate(reply->child_count * sizeof(ZklNode));

		reply->queue = queue;
		reply->queue_len = zkl_node_parse_queue(message->children, reply->child_count, queue);
		for (int i = 0; i < reply->queue_len; i++)
			TRACE("%c:     %s", instance->name, queue[i].name);
	}
	if (reply->status == ZKL_OK)
		fill_in_results(session, message);
	else
		instance->worker.failed_multis += zkl_session_oldest_call(session)->is_write;
	if (message->ops->lock == POSITIONS)
		*reply = zkl_reply_without_rider(*reply);
	was_proving = session->phase == ZKL_SESSION_PROVING;
	zkl_session_reply(&step, session, reply);
	if (was_proving && session->phase == ZKL_SESSION_READY)
	{
		if (instance->has_connected)
			worker_sweep(instance);
		instance->has_connected = true;
	}
	finish_event(instance, &step);
}

void
worker_take_notice(void *subject)
{
	const Notice *notice = subject;
	const Znode *node = notice->node;
	Instance *instance = notice->connection->instance;
	ZklStep step = instance_begin_step(instance);

	if (!is_current(notice->connection))
		return;
	TRACE("%c: < event %d/%s%s", instance->name, node->lock, node->name,
		  notice->deleted ? " deleted" : "");
	if (node->lock == POSITIONS)
		positions_take_notice(instance, node);
	else if (znode_is_directory(node))
		zkl_session_directory_event(&step, &lock_keys[node->lock]);
	else
		zkl_session_node_event(&step, &lock_keys[node->lock], node->name, notice->deleted);
	finish_event(instance, &step);
}

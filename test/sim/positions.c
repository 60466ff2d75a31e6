/*
 * positions.c
 *	  Drives the core's publisher and its copy of the upstreams, as src/worker/replication does.
 */
#include <string.h>

#include "checkers.h"
#include "core/replication/publisher.h"
#include "replicas.h"

typedef struct Positions
{
	ZklUpstreams upstreams; /* outlives a worker */
	ZklPublisher publisher;
	const Session *session; /* in which the publisher writes */
	bool needs_listing;
	bool has_new_upstreams;
} Positions;

static Positions all[MAX_INSTANCES];

static Positions *
positions_of(const Instance *instance)
{
	return &all[instance - instances];
}

ZklUpstreams *
positions_upstreams(const Instance *instance)
{
	return &positions_of(instance)->upstreams;
}

static void
wake_waiters(Instance *instance)
{
	EACH_BACKEND(backend, instance)
	{
		if (backend->state == BACKEND_AT_GATE)
			latch_set(&backend->gate.poll);
	}
}

void
positions_start_instance(Instance *instance)
{
	if (link_count > 0)
		memset(positions_upstreams(instance), 0, sizeof(ZklUpstreams));
}

void
positions_start_worker(Instance *instance)
{
	if (link_count == 0)
		return;
	positions_of(instance)->publisher = (ZklPublisher){0};
	positions_of(instance)->session = NULL;
}

void
positions_disconnect(Instance *instance)
{
	Positions *positions = positions_of(instance);

	if (link_count == 0)
		return;
	while (positions->publisher.in_flight > 0)
		zkl_publisher_reply(&positions->publisher, ZKL_VERB_SET, &(ZklReply){.lost = true},
							instance_clock(instance));
	zkl_upstreams_disconnected(&positions->upstreams);
	positions->needs_listing = true;
	wake_waiters(instance);
}

/* The tree holds text, so the bytes go in hexadecimal. */
static const char *
encode(const ZklPosition *position)
{
	char data[ZKL_POSITION_DATA_SIZE];
	int len = zkl_position_write(position, data);
	char *text = sim_allocate(2 * len + 1);

	for (int i = 0; i < 2 * len; i++)
		text[i] = "0123456789abcdef"[(unsigned char) data[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return text;
}

static void
decode(ZklReply *reply)
{
	char *data = sim_allocate(reply->data_len / 2);

	for (int i = 0; i < reply->data_len; i++)
	{
		char digit = reply->data[i];

		data[i / 2] |= (char) ((digit <= '9' ? digit - '0' : digit - 'a' + 10) << (i % 2 ? 0 : 4));
	}
	reply->data = data;
	reply->data_len /= 2;
}

static Op
make_op(ZklVerb verb, uint64_t session)
{
	char node[ZKL_POSITION_NODE_SIZE] = "";

	if (session != 0)
		zkl_position_format_node(session, node);
	return (Op){verb, POSITIONS, .watch = !zkl_verb_writes(verb), .name = sim_copy(node)};
}

static void
send_alone(Instance *instance, Op op)
{
	Message *message = NEW(Message);

	message->connection = instance->worker.connection;
	message->op_count = 1;
	message->ops = NEW(Op);
	*message->ops = op;
	if (op.watch)
		TRACE("%c: > read instances/%s", instance->name, op.name);
	instance->worker.calls++;
	connection_send(message);
}

static void
gather(Instance *instance, ZklPosition *position)
{
	Positions *positions = positions_of(instance);

	if (positions->session != instance->worker.saved)
		zkl_publisher_start_over(&positions->publisher);
	positions->session = instance->worker.saved;
	*position = (ZklPosition){.system = replicas_system(instance),
							  .timeline = 1,
							  .committed = instance->committed_lsn,
							  .standbys_have = UINT64_MAX,
							  .instance = {instance->name}};
	EACH_LINK(link)
	{
		if (link->from == instance && link->kind == LINK_SUBSCRIPTION)
			zkl_position_add_slot(position, link->heard);
		else if (link->from == instance && setup.standbys_have_slots &&
				 link->heard.durable < position->standbys_have)
			position->standbys_have = link->heard.durable;
	}
}

static Op
make_write(Instance *instance, const ZklPosition *position)
{
	Op op = make_op(zkl_publisher_send(&positions_of(instance)->publisher, position),
					instance->worker.saved->id);

	TRACE("%c: > publish %d", instance->name, (int) position->committed);
	op.data = encode(position);
	return op;
}

bool
positions_add_rider(Instance *instance, const ZklCall *call, Op *op)
{
	ZklPosition position;

	if (!replicas_exist_for(instance) || !zkl_publisher_concerns(instance->worker.session, call))
		return false;
	gather(instance, &position);
	if (!zkl_publisher_must_ride(&positions_of(instance)->publisher, &position,
								 instance_clock(instance)))
		return false;
	*op = make_write(instance, &position);
	return true;
}

static void
watch(Instance *instance)
{
	Positions *positions = positions_of(instance);
	ZklUpstreams *upstreams = &positions->upstreams;
	bool is_wanted = atomic_exchange(&upstreams->is_wanted, false);
	uint64_t session;

	if ((positions->needs_listing || is_wanted) && zkl_upstreams_start_listing(upstreams))
		send_alone(instance, make_op(ZKL_VERB_LIST, 0));
	while ((positions->has_new_upstreams || is_wanted) &&
		   (session = zkl_upstreams_start_read(upstreams, is_wanted)) != 0)
		send_alone(instance, make_op(ZKL_VERB_GET, session));
	positions->needs_listing = positions->has_new_upstreams = false;
}

void
positions_work(Instance *instance)
{
	ZklPosition position;

	if (link_count == 0 || instance->worker.session->phase != ZKL_SESSION_READY)
		return;
	watch(instance);
	if (!replicas_exist_for(instance))
		return;
	gather(instance, &position);
	if (zkl_publisher_has_news(&positions_of(instance)->publisher, &position,
							   instance_clock(instance)))
		send_alone(instance, make_write(instance, &position));
}

bool
positions_are_published(const Instance *instance)
{
	const Positions *positions = positions_of(instance);

	return instance->worker.session->phase == ZKL_SESSION_READY &&
		   positions->session == instance->worker.saved && positions->publisher.is_stored;
}

void
positions_take_reply(Instance *instance, const Message *message)
{
	Positions *positions = positions_of(instance);
	const Op *op = message->ops;
	ZklReply reply = message->reply;

	TRACE("%c: < instances/%s, status %d", instance->name, op->name, reply.status);
	if (zkl_verb_writes(op->verb))
	{
		zkl_publisher_reply(&positions->publisher, op->verb, &reply, instance_clock(instance));
		return;
	}
	if (op->verb == ZKL_VERB_LIST)
	{
		reply.children = message->children;
		zkl_upstreams_listed(&positions->upstreams, &reply, instance->worker.saved->id);
		positions->has_new_upstreams = true;
	}
	else
	{
		if (reply.status == ZKL_OK)
		{
			decode(&reply);
			check_note_position_read(instance, op->name);
		}
		zkl_upstreams_read(&positions->upstreams, zkl_position_parse_node(op->name), &reply);
	}
	wake_waiters(instance);
}

void
positions_take_notice(Instance *instance, const Znode *node)
{
	zkl_upstreams_changed(positions_upstreams(instance), zkl_position_parse_node(node->name));
	if (znode_is_directory(node))
		positions_of(instance)->needs_listing = true;
	else
		wake_waiters(instance);
}

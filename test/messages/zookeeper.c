/*
 * zookeeper.c
 *	  Stores messages and answers each instance's calls in order, with faults if the seed has them.
 */
#include "core/check.h"
#include "world.h"

static void
send_call(ZklMailbox *mailbox, CallKind kind, Stored stored)
{
	Instance *instance = ZKL_CONTAINER(Instance, mailbox, mailbox);
	int64_t due_us = world->now_us + (1 + world_random(world->latency_ms)) * ZKL_MS;

	check(instance->calls_sent - instance->calls_replied < MAX_CALLS, "calls", "too many");
	instance->calls[instance->calls_sent++ % MAX_CALLS] = (Call){kind, due_us, stored};
	instance->in_flight[kind]++;
}

static void
list(ZklMailbox *mailbox)
{
	send_call(mailbox, CALL_LIST, (Stored){0});
}

static void
read_message(ZklMailbox *mailbox, const ZklMessageName *name)
{
	send_call(mailbox, CALL_READ, (Stored){.name = *name});
}

static void
remove_messages(ZklMailbox *mailbox, const ZklMessageName *names, int count)
{
	Instance *instance = ZKL_CONTAINER(Instance, mailbox, mailbox);

	check(count <= 256, "calls", "too many deletes in one");
	memcpy(instance->removing, names, count * sizeof(ZklMessageName));
	instance->removing_count = count;
	send_call(mailbox, CALL_REMOVE, (Stored){0});
}

static void
post(ZklMailbox *mailbox, const ZklMessageName *name, const ZklMessage *message)
{
	Stored stored = {.name = *name, .message = *message};

	check_post(ZKL_CONTAINER(Instance, mailbox, mailbox), &stored);
	send_call(mailbox, CALL_POST, stored);
}

const ZklMailboxIo zookeeper_calls = {list, read_message, remove_messages, post};

static void
ring(uint64_t session)
{
	Instance *instance = session <= INSTANCES ? &world->instances[session - 1] : NULL;

	if (instance == NULL || !instance->is_watching)
		return;
	instance->is_watching = false;
	instance->has_rung = true;
}

void
zookeeper_store(Stored stored)
{
	ZKL_CHECK(world->stored_count < MAX_STORED);
	world->stored[world->stored_count++] = stored;
	if (stored.visible_us == 0)
		ring(stored.name.to);
}

void
zookeeper_delete(const Stored *stored)
{
	world->stored[stored - world->stored] = world->stored[--world->stored_count];
}

static const Stored *
find(const ZklMessageName *name)
{
	for (int i = world->stored_count - 1; i >= 0; i--)
	{
		const Stored *stored = &world->stored[i];

		if (stored->name.serial == name->serial && stored->name.from == name->from &&
			stored->name.to == name->to && stored->visible_us == 0)
			return stored;
	}
	return NULL;
}

/* A fault loses the message, makes it late, or repeats it later. */
static void
apply_post(Stored stored)
{
	int fault = world->has_faults ? world_random(40) : -1;
	bool is_lost = fault == 0;
	bool is_late = fault == 1;
	bool is_repeated = fault >= 2 && fault < 8;

	totals.faults += is_lost || is_late || is_repeated;
	if (!is_lost && !is_late)
		zookeeper_store(stored);
	stored.is_extra = true;
	stored.visible_us = world->now_us + (1 + world_random(1000)) * ZKL_MS;
	if (is_late || is_repeated)
		zookeeper_store(stored);
}

static void
apply_list(Instance *instance)
{
	static ZklMessageName names[MAX_STORED];
	int count = 0;

	instance->is_watching = true;
	for (int i = 0; i < world->stored_count; i++)
		if (world->stored[i].visible_us == 0)
			names[count++] = world->stored[i].name;
	zkl_mailbox_listed(&instance->mailbox, names, count, world->now_us);
}

/* Returns whether there was any. */
static bool
apply_remove(const Instance *instance)
{
	int before = world->stored_count;

	for (int i = 0; i < instance->removing_count; i++)
	{
		const Stored *found = find(&instance->removing[i]);

		if (found != NULL)
			zookeeper_delete(found);
	}
	return world->stored_count < before;
}

/* A call whose answer is lost may have been applied or not. */
static void
answer_call(Instance *instance, bool is_lost)
{
	const Call *call = &instance->calls[instance->calls_replied++ % MAX_CALLS];
	bool is_applied = !is_lost || world_random(2);
	const Stored *found = call->kind == CALL_READ && !is_lost ? find(&call->stored.name) : NULL;

	instance->in_flight[call->kind]--;
	instance->wake_us = 0;
	if (call->kind == CALL_LIST && is_lost)
		zkl_mailbox_listed(&instance->mailbox, NULL, 0, world->now_us);
	else if (call->kind == CALL_LIST)
		apply_list(instance);
	else if (found != NULL)
	{
		instance->backlog_reads += found->is_backlog;
		instance_receive(instance, &found->message);
	}
	else if (call->kind == CALL_REMOVE)
		zkl_mailbox_removed(&instance->mailbox, is_applied && apply_remove(instance) && !is_lost);
	else if (call->kind == CALL_POST)
	{
		if (is_applied)
			apply_post(call->stored);
		zkl_mailbox_posted(&instance->mailbox, call->stored.message.piece.len);
	}
}

void
zookeeper_answer_calls(Instance *instance)
{
	while (instance->calls_replied < instance->calls_sent &&
		   instance->calls[instance->calls_replied % MAX_CALLS].due_us <= world->now_us)
		answer_call(instance, false);
}

void
zookeeper_lose_calls(Instance *instance)
{
	while (instance->calls_replied < instance->calls_sent)
		answer_call(instance, true);
	instance->is_watching = instance->has_rung = false;
}

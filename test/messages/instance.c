/*
 * instance.c
 *	  Stands in for the worker: gives the core its storage and snapshots, and calls it when it asks.
 */
#include <stdlib.h>

#include "world.h"

/* A snapshot is written in steps of about this. */
#define SLICE_BYTES 3000

typedef struct Draft
{
	int snapshot;
	int written;
	int sent;
} Draft;

static void
append(ZklPart *part, ZklText piece)
{
	uintptr_t address = (uintptr_t) piece.bytes;
	Gathered *gathered = part->storage;

	if (gathered == NULL)
	{
		part->storage = gathered = malloc(sizeof(Gathered));
		*gathered = (Gathered){.snapshot = (int) (address >> 32)};
	}
	gathered->is_mixed |= piece.bytes != world_piece(gathered->snapshot, gathered->len, 0).bytes;
	gathered->len += piece.len;
	world->running->gathered_bytes += piece.len;
}

static void
clear(ZklPart *part)
{
	Gathered *gathered = part->storage;

	world->running->gathered_bytes -= gathered != NULL ? gathered->len : 0;
	free(gathered);
	part->storage = NULL;
}

static void
leave(Client *client)
{
	zkl_reader_leave(&client->reader);
	client->is_reading = false;
}

static void
finish(ZklPeerQuery *query)
{
	ZKL_EACH(Client, client, &query->readers)
	{
		check_result(client, query);
		leave(client);
	}
}

static ZklText
write_answer(ZklPeerAnswer *answer, int bytes)
{
	ZklTopic topic = answer->asked.question.topic;
	Draft *draft = answer->storage;
	int len;

	if (draft == NULL)
	{
		len = topic == ZKL_ASK_ALL ? world->bulk_bytes : 60 + world_random(2000);
		answer->storage = draft = malloc(sizeof(Draft));
		*draft = (Draft){.snapshot = world_take_snapshot(topic, len)};
		world->running->drafts++;
	}
	len = world->snapshots[draft->snapshot].len;
	while (draft->written < len && draft->written - draft->sent <= bytes)
		draft->written = (int) zkl_min(draft->written + SLICE_BYTES, len);
	return world_piece(draft->snapshot, draft->sent, draft->written - draft->sent);
}

static void
mark_sent(ZklPeerAnswer *answer, int bytes)
{
	((Draft *) answer->storage)->sent += bytes;
}

static void
forget(ZklPeerAnswer *answer)
{
	world->running->drafts -= answer->storage != NULL;
	free(answer->storage);
}

static void
join(Instance *instance)
{
	ZklPeer peers[INSTANCES];
	int count = 0;

	for (uint64_t session = ROGUE; session > 0; session--)
		if (session != instance->session)
			peers[count++] = (ZklPeer){.session = session};
	zkl_mailbox_open(&instance->mailbox, instance->session, peers, count);
	instance->reconnects_us = instance->wake_us = 0;
}

void
instance_start(Instance *instance, uint64_t session)
{
	static const ZklQueryIo query_io = {append, clear, finish};
	static const ZklAnswerIo answer_io = {write_answer, mark_sent, forget};

	instance->session = session;
	instance->mailbox.io = &zookeeper_calls;
	instance->bulk_credit_bytes = INT32_MAX;
	zkl_peer_queries_init(&instance->queries, &instance->mailbox, &query_io);
	zkl_peer_answers_init(&instance->answers, &instance->mailbox, &answer_io);
	join(instance);
}

void
instance_disconnect(Instance *instance, int64_t for_us)
{
	world->running = instance;
	zookeeper_lose_calls(instance);
	zkl_mailbox_open(&instance->mailbox, 0, NULL, 0);
	zkl_peer_queries_lose(&instance->queries);
	zkl_peer_answers_lose(&instance->answers);
	instance->reconnects_us = world->now_us + for_us;
	instance->wake_us = 0;
}

void
instance_receive(Instance *instance, const ZklMessage *message)
{
	if (message->question.topic == ZKL_ANSWER)
		zkl_peer_queries_receive(&instance->queries, message, world->now_us);
	else
		zkl_peer_answers_receive(&instance->answers, message, world->now_us);
}

void
instance_ask(Instance *instance, Client *client, ZklQuestion question, int64_t for_us)
{
	client->is_reading = true;
	client->asked_us = world->now_us;
	client->gives_up_us = for_us != ZKL_NEVER ? world->now_us + for_us : ZKL_NEVER;
	zkl_peer_queries_add(&instance->queries, &client->reader, &question);
	instance->wake_us = 0;
}

/* The core is called only on an event or at the time that it named, so a missed wake-up shows. */
void
instance_step(Instance *instance)
{
	int64_t now_us = world->now_us;

	world->running = instance;
	if (instance->frozen_until_us > now_us)
		return;
	if (instance->reconnects_us != 0 && instance->reconnects_us <= now_us)
		join(instance);
	for (Client *client = instance->clients; client < instance->clients + CLIENTS; client++)
	{
		if (client->is_reading && client->gives_up_us <= now_us)
		{
			totals.cancelled++;
			leave(client);
		}
	}
	zookeeper_answer_calls(instance);
	if (instance->has_rung)
	{
		zkl_mailbox_notified(&instance->mailbox);
		instance->has_rung = false;
		instance->wake_us = 0;
	}
	for (int rounds = 0; instance->wake_us <= now_us; rounds++)
	{
		int64_t wake_us = zkl_peer_queries_work(&instance->queries, true, now_us);

		check(rounds < 100, "progress", "the core never sleeps");
		wake_us = zkl_earlier(wake_us, zkl_peer_answers_work(&instance->answers, now_us));
		instance->wake_us = zkl_earlier(wake_us, zkl_mailbox_work(&instance->mailbox, now_us));
		check_bounds(instance);
	}
}

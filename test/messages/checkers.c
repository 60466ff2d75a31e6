/*
 * checkers.c
 *	  The bounds and promises of the traffic. The figures are written out, as the manual has them.
 */
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

void
check(bool holds, const char *checker, const char *what)
{
	if (holds)
		return;
	printf("%s failed: %s (seed %llu, at %lld ms)\n", checker, what,
		   (unsigned long long) world->seed, (long long) (world->now_us / ZKL_MS));
	fflush(stdout);
	_Exit(1);
}

static void
check_sharing(const Instance *instance)
{
	ZKL_EACH(ZklPeerQuery, query, &instance->queries.in_flight)
	{
		ZKL_EACH(ZklPeerQuery, other, &instance->queries.in_flight)
		{
			check(other == query ||
					  !zkl_question_equals(&query->asked.question, &other->asked.question),
				  "sharing", "one question is in flight twice");
		}
	}
}

static void
check_kept_questions(const Instance *instance)
{
	int kept[ROGUE + 1] = {0};

	ZKL_EACH(ZklPeerAnswer, answer, &instance->answers.lanes[ZKL_LANE_BULK])
	{
		kept[answer->asker] += answer->asked.question.topic == ZKL_ASK_ALL;
		check(kept[answer->asker] <= 8, "questions", "too many of one asker are kept");
	}
}

void
check_bounds(Instance *instance)
{
	check_sharing(instance);
	check_kept_questions(instance);
	check(instance->gathered_bytes <= 28000000, "memory", "too much of the answers is gathered");
	check(instance->in_flight[CALL_LIST] <= 1 && instance->in_flight[CALL_READ] <= 16 &&
			  instance->in_flight[CALL_REMOVE] <= 1,
		  "calls", "too many are in flight");
	check(instance->backlog_reads <= 1000, "backlog", "it is read, not just deleted");
}

/* The credit is refilled by main.c. Keep-alives are bounded by the questions that are kept. */
static void
check_rate(Instance *instance, ZklText piece)
{
	if (piece.len <= 256 || world->snapshots[(uintptr_t) piece.bytes >> 32].topic != ZKL_ASK_ALL)
		return;
	check(instance->bulk_credit_bytes >= 0, "rate", "too many bytes are posted");
	instance->bulk_credit_bytes -= piece.len;
}

void
check_post(Instance *instance, const Stored *posted)
{
	int unread = 1;

	check_rate(instance, posted->message.piece);
	for (const Stored *stored = world->stored; stored < world->stored + world->stored_count;
		 stored++)
		unread += stored->name.from == posted->name.from && stored->name.to == posted->name.to &&
				  !stored->is_extra;
	check(unread <= 32, "unread", "too many messages are stored for one peer");
}

void
check_result(const Client *client, const ZklPeerQuery *query)
{
	bool is_urgent = query->asked.question.topic == ZKL_ASK_WAITS;

	totals.served++;
	check(zkl_question_equals(&client->reader.asked.question, &query->asked.question), "whole",
		  "a reader got the answer to another question");
	check(!world->is_healthy || !is_urgent || world->now_us - client->asked_us < 250 * ZKL_MS,
		  "urgency", "a deadlock search waited behind views");
	for (const ZklPart *part = query->parts; part < query->parts + query->part_count; part++)
	{
		const Gathered *gathered = part->storage;
		const Snapshot *snapshot;

		if (part->state != ZKL_PART_WHOLE)
		{
			totals.silent++;
			check(!world->is_healthy, "silence", "a healthy peer was taken for silent");
			continue;
		}
		snapshot = &world->snapshots[gathered->snapshot];
		check(!gathered->is_mixed && gathered->len == snapshot->len, "whole",
			  "an answer is not one whole snapshot");
		check(snapshot->taken_us >= client->asked_us, "freshness",
			  "a snapshot is older than its reader's call");
	}
}

void
check_drained(void)
{
	check(world->stored_count == 0, "drain", "messages are left");
	for (const Instance *each = world->instances; each < world->instances + INSTANCES; each++)
	{
		check(each->gathered_bytes == 0 && each->drafts == 0, "drain", "memory is left");
		check(each->wake_us == ZKL_NEVER && each->calls_sent == each->calls_replied, "drain",
			  "an idle instance is still busy");
		for (int i = 0; i < CLIENTS; i++)
			check(!each->clients[i].is_reading, "drain", "a reader was never served");
	}
}

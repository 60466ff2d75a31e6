/*
 * check_idle.c
 *	  An idle ticket goes when its linger ends, when a rival comes, and when its room is needed.
 */
#include "checkers.h"

#define BRIEF_LINGER_US (5 * ZKL_MS)

/* A delete may wait this long for a batch to ride in. */
#define RIDE_US (2 * ZKL_MS)

static int64_t
on_slowest_clock(int64_t duration_us)
{
	return duration_us * 10 / 9;
}

/* Only the core can say whether a ticket is kept. The scenarios judge that choice. */
void
check_note_leaving(const Bid *bid)
{
	Znode *node = ledger_node(bid);
	const ZklTicket *ticket = bid->request != NULL ? bid->request->ticket : NULL;

	if (node == NULL || ticket == NULL || ticket->serial != node->serial)
		return;
	node->left_us = sim.now_us;
	node->may_idle_us =
		ticket->place.kept ? bid->linger_us : zkl_earlier(bid->linger_us, BRIEF_LINGER_US);
}

/* Has somebody been queued behind it since then, who needs it to go? */
static bool
has_had_rival(const Znode *node, int64_t since_us)
{
	ZklNode idle;
	int queued = 1;

	zkl_node_parse(node->name, &idle);
	EACH_ZNODE(other, node->lock)
	{
		ZklNode rival;

		if (other == node || other->fate != FATE_ALIVE || other->created_us > since_us ||
			!zkl_node_parse(other->name, &rival))
			continue;
		if (other->created_zxid > node->created_zxid &&
			ledger_conflict(idle.mode, idle.permits, rival.mode, rival.permits))
			return true;
		queued++;
	}
	return idle.mode == ZKL_PERMIT && queued > idle.permits;
}

/* Judges a ticket at its delete. One that is never deleted is a leftover. */
void
check_idle_spell(const Znode *node)
{
	int64_t idle_us = sim.now_us - node->left_us;
	int64_t slack_us = ledger_prompt_us() + on_slowest_clock(RIDE_US);
	int64_t since_us = sim.now_us - slack_us;

	if (node->left_us == 0 || node->first_grant_us == ZKL_NEVER || node->fate != FATE_DELETED ||
		idle_us <= slack_us || !ledger_calm_since(since_us))
		return;
	REQUIRE(!has_had_rival(node, since_us), "idle: yield", "%d/%s kept a rival waiting", node->lock,
			node->name);
	REQUIRE(idle_us <= on_slowest_clock(node->may_idle_us) + slack_us, "idle: linger",
			"%d/%s idled for %d ms", node->lock, node->name, (int) (idle_us / ZKL_MS));
}

/* The backend has found no room again, though its last attempt should have evicted a ticket. */
void
check_room_is_made(const Backend *backend)
{
	int64_t since_us = backend->round.crowded_us;

	REQUIRE(backend->instance->table->idle_count == 0 || since_us <= ledger.progress_us ||
				sim.now_us - ledger_prompt_us() <= since_us || !ledger_calm_since(since_us),
			"idle: room", "%s finds no room among idle tickets", backend->name);
}

void
check_idle_counts(const Instance *instance)
{
	ZklTable *table = instance->table;
	int count = 0;
	int idle_bytes = 0;
	int busy_bytes = 0;

	ZKL_EACH(ZklLock, lock, &table->locks)
	{
		ZKL_EACH(ZklTicket, ticket, &lock->tickets)
		{
			bool is_idle = !ticket->dead && ticket->request_count == 0;

			REQUIRE(is_idle == zkl_list_is_linked(&ticket->idle), "idle: counts",
					"%c's list is wrong", instance->name);
			count += is_idle;
			idle_bytes += is_idle * ticket->path_bytes;
			busy_bytes += (ticket->request_count > 0) * ticket->path_bytes;
		}
	}
	REQUIRE(count == table->idle_count && idle_bytes == table->idle_path_bytes &&
				busy_bytes == table->busy_path_bytes,
			"idle: counts", "%c has miscounted its %d idle tickets", instance->name, count);
}

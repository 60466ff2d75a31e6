/*
 * replicas.c
 *	  Carries commits to standbys and subscribers, and their reports back.
 *
 * A commit is sent, applied, flushed and reported, each after a lag of its own.
 */
#include "replicas.h"
#include "checkers.h"

/* Something under way on a link. */
typedef struct Shipment
{
	Link *link;
	int sender;
	int64_t started_us; /* of the instance that takes it; a crash there loses it */
	uint64_t lsn;
	ZklSlotProgress report;
} Shipment;

Wal wals[MAX_INSTANCES];
Link links[MAX_INSTANCES * MAX_INSTANCES];
int link_count;

static int senders;

static Shipment *
ship(Link *link, LinkStage stage, Handler handler)
{
	const Instance *taker = stage == STAGE_REPORT ? link->from : link->to;
	int64_t lag_us = stage == STAGE_FLUSH ? setup.flush_us : setup.lag_us;
	int64_t *wire_us = &link->wires_us[stage];
	Shipment *shipment = NEW(Shipment);

	*shipment = (Shipment){.link = link, .sender = link->sender, .started_us = taker->started_us};
	*wire_us = zkl_later(*wire_us, sim.now_us + sim_between(1, lag_us));
	sim_at(*wire_us, NULL, handler, shipment);
	return shipment;
}

static bool
reaches(const Shipment *shipment, const Instance *taker)
{
	return taker->running && taker->started_us == shipment->started_us;
}

static void
hear(void *subject)
{
	const Shipment *shipment = subject;
	Link *link = shipment->link;

	if (!reaches(shipment, link->from))
		return;
	TRACE("%c: hears that %c has applied %d and flushed %d", link->from->name, link->to->name,
		  (int) shipment->report.applied, (int) shipment->report.durable);
	link->heard = shipment->report;
	check_note_stimulus();
	latch_set(&link->from->worker.latch);
}

static void
report(Link *link, ZklSlotProgress progress)
{
	if ((link->kind == LINK_SUBSCRIPTION || setup.standbys_have_slots) && link->sender != 0)
		ship(link, STAGE_REPORT, hear)->report = progress;
}

static void
report_progress(Link *link)
{
	report(link,
		   (ZklSlotProgress){link->slot, link->applied, link->durable, sim.now_us, link->sender});
}

static void
flush(void *subject)
{
	const Shipment *shipment = subject;

	if (!reaches(shipment, shipment->link->to))
		return;
	shipment->link->durable = shipment->lsn;
	report_progress(shipment->link);
}

static void
apply(void *subject)
{
	const Shipment *shipment = subject;
	Link *link = shipment->link;

	if (!reaches(shipment, link->to))
		return;
	TRACE("%c: applies %c's WAL up to %d", link->to->name, link->from->name, (int) shipment->lsn);
	link->applied = shipment->lsn;
	report_progress(link);
	ship(link, STAGE_FLUSH, flush)->lsn = shipment->lsn;
}

static void
receive(void *subject)
{
	const Shipment *shipment = subject;
	Link *link = shipment->link;

	if (shipment->sender != link->sender || shipment->lsn <= link->received)
		return;
	for (Commit *each = wals[link->from - instances].newest; each && each->lsn > link->received;
		 each = each->older)
		each->received_us[link->to - instances] =
			each->lsn <= shipment->lsn ? sim.now_us : ZKL_NEVER;
	link->received = shipment->lsn;
	ship(link, STAGE_APPLY, apply)->lsn = shipment->lsn;
}

static void
send_wal(Link *link)
{
	if (link->sender != 0)
		ship(link, STAGE_SEND, receive)->lsn = wals[link->from - instances].end;
}

static void
connect_link(void *subject)
{
	Link *link = subject;

	if (!link->from->running || !link->to->running)
		return;
	link->sender = ++senders;
	report_progress(link);
	send_wal(link);
}

static bool
is_standby(const Instance *instance)
{
	EACH_LINK(link)
	{
		if (link->to == instance && link->kind == LINK_STANDBY)
			return true;
	}
	return false;
}

static Commit *
append(Instance *instance)
{
	Wal *wal = &wals[instance - instances];
	Commit *commit = NEW(Commit);

	commit->older = wal->newest;
	commit->lsn = ++wal->end;
	commit->is_published = !sim_chance(setup.unpublished_share);
	for (int i = 0; i < MAX_INSTANCES; i++)
		commit->received_us[i] = ZKL_NEVER;
	wal->newest = commit;
	TRACE("%c: commit %d%s", instance->name, (int) commit->lsn,
		  commit->is_published ? "" : ", unpublished");
	EACH_LINK(link)
	{
		if (link->from == instance)
			send_wal(link);
	}
	return commit;
}

void
replicas_commit(const Backend *backend)
{
	Commit *commit;

	if (!replicas_exist_for(backend->instance))
		return;
	commit = append(backend->instance);
	for (int lock = 0; lock < setup.locks; lock++)
	{
		if (backend->held[lock] == NULL)
			continue;
		commit->under[lock] = backend->held[lock];
		commit->modes[lock] = backend->held[lock]->mode;
	}
	backend->instance->committed_lsn = commit->lsn;

	/* Somebody else's, under no lock. */
	if (sim_chance(15))
		append(backend->instance);
}

void
replicas_start(Instance *instance)
{
	instance->committed_lsn = wals[instance - instances].end;
	EACH_LINK(link)
	{
		if (link->from == instance || link->to == instance)
			timer_set(&link->connect, sim.now_us + sim_between(1, setup.lag_us));
	}
}

static ZklSlotProgress
without_sender(const Link *link, uint64_t durable)
{
	return (ZklSlotProgress){.slot = link->slot, .applied = durable, .durable = durable};
}

/* A walsender may outlive its reader, and then the last report stands. */
static void
lose_reader(Link *link)
{
	if (sim_chance(30))
		report(link, without_sender(link, link->durable));
	link->sender = 0;
	link->received = link->applied = link->durable;
	link->known_since_us = ZKL_NEVER;
	for (Commit *each = wals[link->from - instances].newest; each && each->lsn > link->received;
		 each = each->older)
		each->received_us[link->to - instances] = ZKL_NEVER;
}

/* A slot is saved only now and then, so a crash may set it back. */
static void
lose_upstream(Link *link)
{
	uint64_t saved = (uint64_t) sim_between(0, (int64_t) link->heard.durable);

	link->sender = 0;
	link->heard = without_sender(link, saved);
}

void
replicas_crash(Instance *instance)
{
	EACH_LINK(link)
	{
		if (link->to == instance)
			lose_reader(link);
		else if (link->from == instance)
			lose_upstream(link);
	}
}

bool
replicas_exist_for(const Instance *instance)
{
	EACH_LINK(link)
	{
		if (link->from == instance)
			return true;
	}
	return false;
}

uint64_t
replicas_system(const Instance *instance)
{
	return (uint64_t) instance->name;
}

bool
link_feeds(const Link *link, const Backend *backend)
{
	return link->to == backend->instance &&
		   (link->kind == LINK_STANDBY || backend->database == SUBSCRIBED_DATABASE);
}

/* A subscription's origin is at the last commit that it carried, and counts only while idle. */
ZklFeed
link_sample(const Link *link, uint64_t received_at_first)
{
	const Commit *last = wals[link->from - instances].newest;

	if (link->kind == LINK_STANDBY)
		return (ZklFeed){.system = replicas_system(link->from),
						 .timelines = {1, 1},
						 .slot_has = setup.standbys_have_slots ? link->received : 0,
						 .visible = link->applied,
						 .is_drained = link->applied >= received_at_first};
	if (link->applied < link->received)
		return (ZklFeed){.slot = link->slot};
	while (last != NULL && (last->lsn > link->applied || !last->is_published))
		last = last->older;
	return (ZklFeed){.slot = link->slot, .visible = last ? last->lsn : 0, .is_drained = true};
}

static void
add_link(int from, int to)
{
	Link *link = &links[link_count++];

	*link = (Link){.kind = setup.links[from][to], .from = &instances[from], .to = &instances[to]};
	link->slot = zkl_position_hash_slot((char[]){(char) ('a' + from), (char) ('a' + to), '\0'});
	link->heard.slot = link->slot;
	link->known_since_us = ZKL_NEVER;
	timer_init(&link->connect, NULL, connect_link, link);
}

void
replicas_reset(void)
{
	link_count = senders = 0;
	for (int from = 0; from < setup.instances; from++)
	{
		wals[from] = (Wal){0};
		for (int to = 0; to < setup.instances; to++)
		{
			if (setup.links[from][to] != LINK_NONE)
				add_link(from, to);
		}
	}
	EACH_LINK(link)
	{
		REQUIRE(!is_standby(link->from), "script", "a standby is replicated from");
	}
}

/*
 * foreign.c
 *	  Foreign clients. They see the tree with no delay, which is the hardest case for ours.
 */
#include <stdio.h>

#include "foreign.h"
#include "ledger.h"

typedef struct Foreigner
{
	struct Foreigner *older;
	Bid *bid;
	int64_t hold_us;
} Foreigner;

static Foreigner *foreigners;
static int unfinished;

static void
leave(void *subject)
{
	Bid *bid = subject;

	if (bid->state == BID_OVER)
		return;
	unfinished--;
	ledger_end(bid);
	bid->counts_until_us = sim.now_us;
	if (bid->node->fate == FATE_ALIVE)
	{
		Transaction *txn = tree_begin();

		tree_delete(txn, bid->node, FATE_DELETED);
		ensemble_commit(txn);
	}
}

static bool
is_first(const Znode *node)
{
	ZklNode parsed;

	for (const Znode *older = node->older; older != NULL; older = older->older)
	{
		if (older->fate == FATE_ALIVE && zkl_node_parse(older->name, &parsed))
			return false;
	}
	return true;
}

void
foreign_look(void)
{
	for (const Foreigner *each = foreigners; each != NULL; each = each->older)
	{
		Bid *bid = each->bid;

		if (bid->state != BID_WAITING)
			continue;
		if (bid->node->fate != FATE_ALIVE)
			leave(bid);
		else if (is_first(bid->node))
		{
			ledger_grant(bid);
			sim_at(sim.now_us + each->hold_us, NULL, leave, bid);
		}
	}
}

void
foreign_ask(int lock, ForeignKind kind, int64_t hold_us)
{
	Foreigner *foreigner = NEW(Foreigner);
	Bid *bid = ledger_ask(NULL, lock, &(Wish){.mode = ZKL_EXCLUSIVE, .permits = 1});
	Transaction *txn = tree_begin();
	char prefix[ZKL_NODE_NAME_SIZE + 20];

	*foreigner = (Foreigner){foreigners, bid, hold_us};
	foreigners = foreigner;
	unfinished++;
	tree.has_root = ledger.needs_sweep = true;
	if (tree_find(lock, "", LATEST) == NULL)
		tree_create(txn, lock, "", "");
	snprintf(prefix, sizeof(prefix), "_c_%0*d-lock-",
			 kind == FOREIGN_LONG_NAME ? ZKL_NODE_NAME_SIZE : 4, bid->number);
	bid->node = tree_create_sequential(txn, lock, prefix, "fs is not a flag here");
	bid->node->unreadable = kind == FOREIGN_UNREADABLE;
	ledger_note_change(lock);
	ensemble_commit(txn);
}

static void
arrive(void *unused)
{
	int lock = (int) sim_between(0, setup.locks - 1);
	ForeignKind kind = (ForeignKind) sim_between(FOREIGN_PLAIN, FOREIGN_UNREADABLE);

	unfinished--;
	foreign_ask(lock, kind, workload_delay_us());
	if (sim_chance(setup.cancel_share))
		sim_at(sim.now_us + workload_delay_us(), NULL, leave, foreigners->bid);
}

void
foreign_reset(void)
{
	int64_t at_us = 0;

	foreigners = NULL;
	unfinished = setup.foreigners;
	for (int i = 0; i < setup.foreigners; i++)
		sim_at(at_us += workload_delay_us(), NULL, arrive, NULL);
}

bool
foreign_all_done(void)
{
	return unfinished == 0;
}

/*
 * ledger.c
 *	  Records bids and transactions, and shows each to the checkers.
 */
#include "checkers.h"

Ledger ledger;

static const char *const mode_names[] = {"exclusive", "shared", "permit"};

const char *const outcome_names[] = {"waiting",	  "granted", "refused",	  "silence",
									 "deadlock",  "differ",	 "ask-again", "root-less",
									 "exhausted", "denied",	 "rejected"};

void
ledger_reset(void)
{
	ledger = (Ledger){.disturbed_until_us = -1, .root_was_missing = setup.root_missing};
}

void
ledger_note_change(int lock)
{
	ledger.changed_us[lock] = ledger.progress_us = sim.now_us;
	check_note_stimulus();
}

Bid *
ledger_ask(Backend *backend, int lock, const Wish *wish)
{
	Bid *bid = NEW(Bid);

	bid->older = ledger.newest[lock];
	bid->number = ++ledger.numbers;
	bid->name = backend != NULL ? backend->name : "foreigner";
	bid->backend = backend;
	bid->lock = lock;
	bid->asked_mode = bid->mode = wish->mode;
	bid->permits = wish->permits;
	bid->is_try = wish->is_try;
	bid->overtakes = wish->overtakes;
	bid->linger_us = wish->linger_us;
	bid->is_upgrade = backend != NULL && backend->held[lock] != NULL;
	bid->asked_us = bid->tried_us = sim.now_us;
	bid->counts_from_us = wish->is_try ? ZKL_NEVER : sim.now_us;
	bid->counts_until_us = bid->exclusive_until_us = ZKL_NEVER;
	ledger.newest[lock] = bid;
	TRACE("%s: %s %d, %s of %d%s%s", bid->name, bid->is_try ? "tries" : "asks for", lock,
		  mode_names[bid->mode], bid->permits, bid->is_upgrade ? ", upgrade" : "",
		  bid->overtakes ? ", overtakes" : "");
	return bid;
}

/* The core only says which name to look for. */
Znode *
ledger_node(const Bid *bid)
{
	if (bid->node != NULL || bid->request == NULL || bid->request->ticket == NULL)
		return bid->node;
	EACH_ZNODE(node, bid->lock)
	{
		if (node->owner != NULL && node->owner == bid->backend->instance->worker.saved &&
			node->serial == bid->request->ticket->serial)
			return node;
	}
	return NULL;
}

void
ledger_proceed(Bid *bid)
{
	bid->is_deferred = false;
	if (bid->state == BID_HELD)
		bid->counts_from_us = sim.now_us;
	ledger_note_change(bid->lock);
}

void
ledger_grant(Bid *bid)
{
	bid->node = ledger_node(bid);
	TRACE("%s: granted %d on %s", bid->name, bid->lock, bid->node ? bid->node->name : "nothing");
	check_grant_is_backed(bid);
	bid->state = BID_HELD;
	bid->grant_number = ++ledger.numbers;
	bid->granted_us = sim.now_us;
	if (!bid->is_deferred)
		bid->counts_from_us = zkl_earlier(bid->counts_from_us, sim.now_us);
	bid->node->first_grant_us = zkl_earlier(bid->node->first_grant_us, sim.now_us);
	check_exclusion(bid);
	check_order(bid);
	check_outcome_is_prompt(bid);
	ledger_note_change(bid->lock);
}

void
ledger_refuse(Bid *bid, ZklOutcome outcome)
{
	TRACE("%s: %s for %d", bid->name, outcome_names[outcome], bid->lock);
	check_refusal(bid, outcome);
	check_outcome_is_prompt(bid);
	bid->state = BID_OVER;
	ledger_note_change(bid->lock);
}

void
ledger_end(Bid *bid)
{
	check_sharing(bid->lock);
	check_note_leaving(bid);
	if (bid->state != BID_OVER)
		TRACE("%s: %s %d", bid->name, bid->state == BID_HELD ? "releases" : "cancels", bid->lock);
	bid->state = BID_OVER;
	ledger_note_change(bid->lock);
}

void
ledger_orphan(const Instance *instance, int lock)
{
	EACH_ZNODE(node, lock)
	{
		if (node->owner != NULL && node->owner == instance->worker.saved)
			node->orphaned |= node->fate == FATE_ALIVE;
	}
}

bool
ledger_conflict(ZklMode a_mode, int a_permits, ZklMode b_mode, int b_permits)
{
	return a_permits != b_permits || a_mode == ZKL_EXCLUSIVE || b_mode == ZKL_EXCLUSIVE;
}

void
check_transaction(const Transaction *txn)
{
	static const char *const verbs[] = {"creates", "writes", "deletes"};

	for (const Change *change = txn->changes; change != NULL; change = change->next)
	{
		const Znode *node = change->node;

		TRACE("zk: %s %d/%s %s", verbs[change->kind], node->lock, node->name, node->version->data);
		if (node->lock == POSITIONS)
			continue;
		ledger.changed_us[node->lock] = sim.now_us;
		if (change->kind == CHANGE_DELETE)
		{
			check_holders_are_gone(node);
			check_deletion_is_ours(txn, node);
			check_idle_spell(node);
		}
		else if (change->kind == CHANGE_CREATE && node->owner != NULL)
			check_path_budget(node->owner);
	}
}

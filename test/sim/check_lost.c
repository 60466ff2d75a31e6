/*
 * check_lost.c
 *	  A holder is terminated before its ticket goes, and never commits without it.
 */
#include "checkers.h"

void
check_grant_is_backed(const Bid *bid)
{
	REQUIRE(bid->node != NULL && (bid->node->fate == FATE_ALIVE || bid->node->fate == FATE_ROBBED),
			"lost", "%s was granted lock %d without a ticket", bid->name, bid->lock);
}

/* A frozen watchdog terminates nobody. The check before a commit must then hold by itself. */
void
check_holders_are_gone(const Znode *node)
{
	EACH_BID(bid, node->lock)
	{
		const Backend *backend = bid->backend;

		if (bid->node != node || bid->state != BID_HELD || backend == NULL)
			continue;
		REQUIRE(node->fate != FATE_DELETED, "lost", "%s's ticket for lock %d was deleted under it",
				bid->name, bid->lock);
		REQUIRE(node->fate != FATE_EXPIRED || backend->terminated ||
					backend->instance->watchdog.paused_until_us >= sim.now_us,
				"lost", "%s still holds lock %d as its session expires", bid->name, bid->lock);
	}
}

/* The holder of a ticket that was deleted by hand is stopped only afterwards, but soon. */
void
check_commit(const Backend *backend)
{
	for (int lock = 0; lock < setup.locks; lock++)
	{
		const Bid *bid = backend->held[lock];
		int64_t since_us;

		if (bid == NULL || bid->node->fate == FATE_ALIVE)
			continue;
		since_us = zkl_later(bid->node->deleted_us, bid->granted_us);
		REQUIRE(bid->node->fate == FATE_ROBBED &&
					(!ledger_calm_since(since_us) ||
					 sim.now_us < since_us + FIRM_WITHIN_US + ledger_prompt_us()),
				"lost", "%s commits without lock %d", bid->name, lock);
	}
}

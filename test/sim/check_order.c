/*
 * check_order.c
 *	  Nobody is granted what an earlier waiter is due.
 */
#include "checkers.h"

/* With zklock.fair off: a ticket's turn, on the slowest clock. */
#define TURN_US (9 * ZKL_MS)

/* From a commit to the server, its state and then the worker. */
#define NOTIFICATION_HOPS 3

/* Those who wait in a directory that has to be made anew, or lose their ticket, queue again. */
static bool
may_have_requeued(const Bid *waiter)
{
	return setup.lock[waiter->lock].counter != 0 || ledger.tampered_us[waiter->lock] != 0;
}

static bool
came_first(const Bid *waiter, const Bid *bid)
{
	const Znode *node = ledger_node(waiter);
	bool is_queued = node != NULL && node->fate == FATE_ALIVE;

	/* ZooKeeper's order holds under any fault. */
	if (is_queued && node->created_zxid < bid->node->created_zxid)
		return true;
	if (waiter->number > bid->number || may_have_requeued(waiter))
		return false;
	if (bid->overtakes && bid->asked_us <= bid->node->first_grant_us + TURN_US)
		return false;
	if (waiter->backend != NULL && bid->backend != NULL &&
		waiter->backend->instance == bid->backend->instance)
		return true;

	/* A fault can hold up a notification, or the waiter's ticket, for any time. */
	if (!ledger_calm_since(waiter->asked_us))
		return false;
	if (is_queued && node->created_us + NOTIFICATION_HOPS * setup.hop_us < bid->asked_us)
		return true;
	return waiter->asked_us + ledger_prompt_us() < bid->asked_us;
}

void
check_order(const Bid *bid)
{
	int ahead = 0;

	if (bid->node->fate != FATE_ALIVE)
		return;
	EACH_BID(other, bid->lock)
	{
		if (other != bid && other->state == BID_HELD)
			ahead += other->node->fate == FATE_ALIVE;
		if (other->state != BID_WAITING || other->is_try || !came_first(other, bid))
			continue;
		REQUIRE(!ledger_conflict(bid->mode, bid->permits, other->mode, other->permits), "order",
				"%s was granted lock %d ahead of %s", bid->name, bid->lock, other->name);
		ahead++;
	}
	REQUIRE(bid->mode != ZKL_PERMIT || ahead < bid->permits, "order",
			"%s took a permit of lock %d that an earlier waiter is due", bid->name, bid->lock);
}

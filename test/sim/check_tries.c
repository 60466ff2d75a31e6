/*
 * check_tries.c
 *	  Every refusal has a cause that was true at some moment of the call.
 */
#include "checkers.h"

/* On the fastest clock. */
#define SHORTEST_DEFERRAL_US (450 * ZKL_MS)

static bool
counts_at(const Bid *other, const Bid *bid, int64_t at_us)
{
	return other != bid && other->counts_from_us <= at_us && at_us <= other->counts_until_us &&
		   !(bid->is_upgrade && other == bid->backend->held[bid->lock]);
}

static bool
is_justified_at(const Bid *bid, ZklOutcome outcome, int64_t at_us)
{
	int witnesses = 0;

	EACH_BID(other, bid->lock)
	{
		bool exclusive = other->asked_mode == ZKL_EXCLUSIVE && at_us <= other->exclusive_until_us;

		if (!counts_at(other, bid, at_us))
			continue;
		if (other->permits != bid->permits)
			return true;
		if (outcome == ZKL_UPGRADE_DEADLOCK)
			witnesses += exclusive;
		else if (outcome != ZKL_PERMITS_DIFFER)
			witnesses += exclusive || bid->mode != ZKL_SHARED;
	}

	/* An instance that has stopped answering counts as a holder until its session expires. */
	EACH_ZNODE(node, bid->lock)
	{
		if (node->orphaned && at_us <= node->deleted_us)
			return true;
	}
	return witnesses >= bid->permits;
}

/* The witnesses are at their most when the call begins, or when one of them does. */
static bool
is_justified(const Bid *bid, ZklOutcome outcome, int64_t since_us)
{
	EACH_BID(other, bid->lock)
	{
		if (other->counts_from_us > since_us && other->counts_from_us <= sim.now_us &&
			is_justified_at(bid, outcome, other->counts_from_us))
			return true;
	}
	return is_justified_at(bid, outcome, since_us);
}

static bool
is_true(const Bid *bid, ZklOutcome outcome)
{
	switch (outcome)
	{
		case ZKL_REFUSED:
			return bid->is_try && is_justified(bid, outcome, bid->tried_us);
		case ZKL_REFUSED_BY_SILENCE:
			return bid->is_try && !ledger_calm_since(bid->asked_us);
		case ZKL_UPGRADE_DEADLOCK:
			return bid->is_upgrade && is_justified(bid, outcome, bid->asked_us);
		case ZKL_PERMITS_DIFFER:
			return is_justified(bid, outcome, bid->asked_us);
		case ZKL_ASK_AGAIN:
			return bid->is_deferred
					   ? sim.now_us > bid->asked_us + SHORTEST_DEFERRAL_US
					   : bid->mode == ZKL_SHARED && (!ledger_calm_since(bid->asked_us) ||
													 ledger.tampered_us[bid->lock] != 0);
		case ZKL_ROOT_MISSING:
			return ledger.root_was_missing;
		case ZKL_COUNTER_EXHAUSTED:
			return setup.lock[bid->lock].counter != 0;
		case ZKL_ACCESS_DENIED:
			return tree.denied_until_us[bid->lock] != 0;
		case ZKL_WAITING:
		case ZKL_GRANTED:
		case ZKL_REJECTED:
			break;
	}
	return false;
}

void
check_refusal(const Bid *bid, ZklOutcome outcome)
{
	REQUIRE(is_true(bid, outcome), "tries", "%s was told \"%s\" for lock %d without cause",
			bid->name, outcome_names[outcome], bid->lock);
}

/* The request that was just turned away is not counted. Each other has at most one ticket. */
void
check_admission(const Backend *backend, ZklAdmission admission)
{
	int requests = 0;

	for (int lock = 0; lock < setup.locks; lock++)
	{
		EACH_BID(bid, lock)
		{
			requests += bid->request != NULL && bid->backend->instance == backend->instance;
		}
	}
	REQUIRE(admission != ZKL_TABLE_FULL || requests == setup.max_requests, "tries",
			"%s found the table full with %d requests", backend->name, requests);
	REQUIRE(admission != ZKL_OVER_BUDGET ||
				(requests + 1) * (setup.chroot_len + DIRECTORY_LEN + ZKL_NODE_NAME_SIZE) >
					ZKL_PATH_BUDGET,
			"tries", "%s was over the path budget with %d requests", backend->name, requests);
}

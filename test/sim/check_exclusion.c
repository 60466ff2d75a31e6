/*
 * check_exclusion.c
 *	  A lock has one exclusive holder, any number of shared ones, or as many as it has permits.
 */
#include "checkers.h"

/*
 * No lease covers a ticket that was deleted by hand. A hold whose session has expired is
 * check_lost.c's to judge. A terminated backend still counts while its ticket should be there.
 */
static bool
is_excused(const Bid *bid)
{
	return bid->node->fate == FATE_ROBBED || bid->node->fate == FATE_EXPIRED;
}

void
check_exclusion(const Bid *bid)
{
	int holders = 1;

	if (is_excused(bid))
		return;
	EACH_BID(other, bid->lock)
	{
		if (other == bid || other->state != BID_HELD || is_excused(other) ||
			(bid->is_upgrade && other->backend == bid->backend))
			continue;
		REQUIRE(!ledger_conflict(bid->mode, bid->permits, other->mode, other->permits), "exclusion",
				"%s was granted lock %d, which %s holds", bid->name, bid->lock, other->name);
		holders++;
	}
	REQUIRE(bid->mode != ZKL_PERMIT || holders <= bid->permits, "exclusion",
			"lock %d has %d holders and %d permits", bid->lock, holders, bid->permits);
}

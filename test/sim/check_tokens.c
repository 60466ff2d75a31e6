/*
 * check_tokens.c
 *	  A token is greater than that of every earlier conflicting holder.
 */
#include "checkers.h"

/* One who downgrades before it asks for its token is, to later shared holders, one of them. */
static void
check_pair(const Bid *earlier, const Bid *later)
{
	/* It has lost the lock, and a fence does right to refuse its token. */
	if (later->has_stale_spare && later->node != earlier->node)
		return;
	REQUIRE(earlier->token < later->token || !ledger_conflict(earlier->token_mode, earlier->permits,
															  later->asked_mode, later->permits),
			"tokens", "%s's token for lock %d is not above %s's", later->name, later->lock,
			earlier->name);
}

void
check_token(const Bid *bid)
{
	REQUIRE(bid->token > 0, "tokens", "%s has an empty token", bid->name);
	EACH_BID(other, bid->lock)
	{
		if (other == bid || other->token == 0 || other->token_epoch != bid->token_epoch)
			continue;
		if (other->grant_number < bid->grant_number)
			check_pair(other, bid);
		else
			check_pair(bid, other);
	}
}

/*
 * tokens.c
 *	  Orders spare tokens, and hands out the ones that a write has brought.
 */
#include "core/session/tokens.h"
#include "core/session/outbox.h"

#define MOST_SPARE_TOKENS 15

void
zkl_tokens_plan(ZklStep *step, ZklSession *session, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;
	int64_t wanted =
		ticket->tokens_wanted > 0 ? zkl_min(ticket->exclusives - 1, MOST_SPARE_TOKENS) : 0;

	for (place->tokens_ordered = 0; place->tokens_ordered < wanted && zkl_outbox_has_room(session);
		 place->tokens_ordered++)
		if (ZKL_OBEYS(ZKL_RULE_SPARE_TOKENS))
			zkl_outbox_send(step, session, (ZklLockOp){.verb = ZKL_VERB_CHECK});
	zkl_ticket_move_tokens(step, ticket, ZKL_TOKEN_WANTED, ZKL_TOKEN_WRITING, 0);
}

void
zkl_tokens_written(ZklStep *step, ZklTicket *ticket, int64_t zxid)
{
	ZklPlace *place = &ticket->place;
	int64_t token = ZKL_OBEYS(ZKL_RULE_TOKEN) ? zxid - place->tokens_ordered : place->sequence + 1;

	place->spare_tokens = place->tokens_ordered;
	place->next_token = token + 1;
	zkl_ticket_move_tokens(step, ticket, ZKL_TOKEN_WRITING, ZKL_TOKEN_KNOWN, token);
}

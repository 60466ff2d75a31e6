/*
 * tokens.h
 *	  Gets the fencing tokens of a whole series of holds in one round trip. Internal to the core.
 *
 * A token is a zxid. If n writes are sent after a ticket's first grant and the last has zxid z,
 * then the n numbers up to z all exceed the earlier tickets' tokens, and none reaches those of a
 * later ticket. So the write for one token is preceded by an empty write for each waiter of the
 * series, and each of those yields a spare token.
 */
#ifndef ZKL_CORE_SESSION_TOKENS_H
#define ZKL_CORE_SESSION_TOKENS_H

#include "core/session/session.h"

/* Call these when a write of the ticket's data is staged, and when it has succeeded. */
extern void zkl_tokens_plan(ZklStep *step, ZklSession *session, ZklTicket *ticket);
extern void zkl_tokens_written(ZklStep *step, ZklTicket *ticket, int64_t zxid);

#endif

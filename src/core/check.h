/*
 * check.h
 *	  Defines the checks that stay on in production, and names the safety rules.
 */
#ifndef ZKL_CORE_CHECK_H
#define ZKL_CORE_CHECK_H

#include <stdbool.h>

/* Supplied by whoever links the core. */
extern _Noreturn void zkl_check_failed(const char *condition, const char *file, int line);

#define ZKL_CHECK(condition)                                                                       \
	((condition) ? (void) 0 : zkl_check_failed(#condition, __FILE__, __LINE__))

/* The simulator turns these off one at a time, to show that its checkers notice. */
typedef enum ZklRule
{
	ZKL_RULE_NONE,
	ZKL_RULE_LEASE,				   /* a hold ends when the lease does */
	ZKL_RULE_LEASE_LAG,			   /* only a call that the leader has heard of extends it */
	ZKL_RULE_EPOCH,				   /* a new lease does not revive an old hold */
	ZKL_RULE_GRANT_NEEDS_LEASE,	   /* no grant on a short lease */
	ZKL_RULE_WRITE_BEFORE_LISTING, /* a new connection writes before it reads */
	ZKL_RULE_WRITE_BEFORE_REFUSAL, /* a witness is read after a write */
	ZKL_RULE_FIRM,				   /* a soft ticket is no witness */
	ZKL_RULE_AWAIT_DELETE,		   /* whoever empties a firm ticket waits for its delete */
	ZKL_RULE_SEAL,				   /* nothing joins a ticket with a node behind it */
	ZKL_RULE_DOWNGRADE,			   /* "shared" is written once no exclusive request is left */
	ZKL_RULE_UPGRADE,			   /* an upgrade passes only a ticket that it has to itself */
	ZKL_RULE_SELF_WATCH,		   /* a held ticket watches for its own deletion */
	ZKL_RULE_COUNTER,			   /* no grant on a sequence number near 2^31 */
	ZKL_RULE_UNWATCH,			   /* a ticket takes its watches with it */
	ZKL_RULE_TOKEN,				   /* each hold gets a zxid of its own, not its ticket's number */
	ZKL_RULE_PUBLISH,			   /* the position is written with a ticket's delete or downgrade */
	ZKL_RULE_CATCH_UP,			   /* a grant waits until the upstreams' commits are applied */
	ZKL_RULE_FRESH_POSITION,	   /* by a position that is as new as the grant */
	ZKL_RULE_FRESH_REPORT,		   /* a subscriber's restart voids what it had not flushed */
	ZKL_RULE_SPARE_TOKENS,	   /* each token that a series gets in advance has a write behind it */
	ZKL_RULE_DEFER,			   /* a deferred try holds nothing until it proceeds */
	ZKL_RULE_YIELD,			   /* a kept ticket goes when a rival comes */
	ZKL_RULE_LINGER,		   /* and at the end of its linger */
	ZKL_RULE_BRIEF_LINGER,	   /* any other idles only briefly */
	ZKL_RULE_EVICT,			   /* idle tickets make room for requests */
	ZKL_RULE_IDLE_COUNTS,	   /* a ticket in use does not count as idle */
	ZKL_RULE_SHARE,			   /* an exclusive ticket with only shared holds lets others pass */
	ZKL_RULE_SHARE_WITH_TRIES, /* and says so before it turns firm for a try */
	ZKL_RULE_COUNT
} ZklRule;

#ifdef ZKL_SIMULATION
extern ZklRule zkl_broken_rule;
#define ZKL_OBEYS(rule) (zkl_broken_rule != (rule))
#else
#define ZKL_OBEYS(rule) true
#endif

#endif

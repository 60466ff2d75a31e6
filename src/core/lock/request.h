/*
 * request.h
 *	  A backend's request for a lock: asking, giving up, and letting go.
 */
#ifndef ZKL_CORE_LOCK_REQUEST_H
#define ZKL_CORE_LOCK_REQUEST_H

#include <stdatomic.h>

#include "core/format/name.h"
#include "core/format/node.h"
#include "core/list.h"
#include "core/lock/step.h"

/* A backend, as the core knows it. */
struct ZklOwner
{
	_Atomic uint32_t epoch;		 /* of its oldest hold; ZKL_NO_EPOCH while it has none */
	_Atomic(ZklLock *) vanished; /* a lock that it holds and whose ticket is gone */
	_Atomic int unconfirmed;	 /* releases that ZooKeeper has yet to confirm */
	uint32_t confirmation_round; /* claims from another round are no longer awaited */
	int held;
	char silent_instance[ZKL_INSTANCE_NAME_SIZE]; /* explains ZKL_REFUSED_BY_SILENCE */
};

typedef enum ZklOutcome
{
	ZKL_WAITING,
	ZKL_GRANTED,
	ZKL_REFUSED,
	ZKL_REFUSED_BY_SILENCE, /* the ticket ahead belongs to an instance that does not answer */
	ZKL_UPGRADE_DEADLOCK,
	ZKL_PERMITS_DIFFER,
	ZKL_ROOT_MISSING,
	ZKL_COUNTER_EXHAUSTED,
	ZKL_ACCESS_DENIED,
	ZKL_REJECTED /* by ZooKeeper, for any other reason */
} ZklOutcome;

typedef enum ZklTokenState
{
	ZKL_TOKEN_UNASKED,
	ZKL_TOKEN_WANTED,
	ZKL_TOKEN_WRITING,
	ZKL_TOKEN_KNOWN,
	ZKL_TOKEN_FAILED
} ZklTokenState;

/* One backend's wait for a lock, and then its hold. Only its owner frees it. */
typedef struct ZklRequest
{
	ZklLink link;	   /* in its ticket's holders or waiters */
	ZklTicket *ticket; /* NULL once it has failed */
	ZklOwner *owner;
	uint64_t id;		 /* never reused */
	uint64_t began_call; /* calls from this number on were sent after it asked, or became a try */
	int64_t since_us;	 /* when it began to wait, or to hold */
	int64_t linger_us;
	int64_t token;
	_Atomic uint32_t counts[2]; /* of holds, by scope; its owner's, with no lock, and only shown */
	_Atomic ZklTokenState token_state;
	_Atomic ZklOutcome outcome;
	ZklMode mode;
	bool is_try;	  /* undecided, and so no witness against others */
	bool overtakes;	  /* zklock.fair is off */
	bool paid_ticket; /* the first that its ticket served */
} ZklRequest;

typedef struct ZklAsk
{
	const ZklKey *key;
	int directory_len;
	ZklMode mode;
	int permits;
	bool is_try;
	bool overtakes;
	int64_t linger_us;
	ZklRequest *upgrades; /* the owner's shared hold, which it releases after the grant */
} ZklAsk;

typedef enum ZklAdmission
{
	ZKL_ADMITTED,
	ZKL_TABLE_FULL,
	ZKL_OVER_BUDGET,
	ZKL_CROWDED /* by tickets and directories that are on their way out: ask again shortly */
} ZklAdmission;

/*
 * Once admitted, the owner is woken when the outcome is no longer ZKL_WAITING, and must release
 * the request whatever that is. After any call, it waits for a while until nothing is unsettled.
 */
extern ZklAdmission zkl_request_ask(ZklStep *step, ZklOwner *owner, const ZklAsk *ask,
									ZklRequest **request);

/* A timed wait is over: refuse it as exactly as any other try. */
extern void zkl_request_stop_waiting(ZklStep *step, ZklRequest *request);

extern void zkl_request_downgrade(ZklStep *step, ZklRequest *request);

/* The owner is woken when the token is known or has failed. */
extern void zkl_request_want_token(ZklStep *step, ZklRequest *request);

/* Ends a wait or a hold, and frees the request. */
extern void zkl_request_release(ZklStep *step, ZklRequest *request);

extern void zkl_owner_stop_awaiting(ZklOwner *owner);

/* Has it lost a lock that it holds? Needs no lock on the table. */
extern bool zkl_owner_has_lost(ZklTable *table, const ZklOwner *owner, int64_t now_us);

#endif

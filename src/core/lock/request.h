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

	/*
	 * Advances when the owner stops waiting, so that late confirmations of earlier writes are
	 * ignored.
	 */
	uint32_t confirmation_round;

	int held;
	char silent_instance[ZKL_INSTANCE_NAME_SIZE]; /* explains ZKL_REFUSED_BY_SILENCE */
};

typedef enum ZklOutcome
{
	ZKL_WAITING,
	ZKL_GRANTED,
	ZKL_REFUSED,
	ZKL_REFUSED_BY_SILENCE, /* the ticket ahead stays soft: its instance is silent */
	ZKL_UPGRADE_DEADLOCK,
	ZKL_PERMITS_DIFFER,
	ZKL_ASK_AGAIN, /* it has lost its place in the queue */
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
	uint64_t id; /* never reused */

	/*
	 * The number of the first ZooKeeper call planned after the request was made, or became a try.
	 * A read can refuse the request only if the read is current as of that call.
	 */
	uint64_t began_call;

	int64_t since_us; /* when it began to wait, or to hold */
	int64_t linger_us;
	int64_t token;

	/* Hold counts by scope, for display only. The owner writes them without the table's lock. */
	_Atomic uint32_t counts[2];

	_Atomic ZklTokenState token_state;
	_Atomic ZklOutcome outcome;
	ZklMode mode;
	bool is_try;		 /* an undecided try, which is no witness against other requests */
	bool is_deferred;	 /* a try that is not granted before zkl_request_proceed */
	bool overtakes;		 /* zklock.fair is off */
	bool is_first_grant; /* it is the first request that its ticket served */
} ZklRequest;

typedef struct ZklAsk
{
	const ZklKey *key;
	int directory_len;
	ZklMode mode;
	int permits;
	bool is_try;
	bool is_deferred;
	bool overtakes;
	int64_t linger_us;
	ZklRequest *upgrades; /* the owner's shared hold, which it releases after the grant */
} ZklAsk;

typedef enum ZklAdmission
{
	ZKL_ADMITTED,
	ZKL_TABLE_FULL,
	ZKL_OVER_BUDGET,
	ZKL_CROWDED /* departing tickets and directories take the room: ask again shortly */
} ZklAdmission;

/*
 * If the request is admitted, its owner is woken when the outcome is no longer ZKL_WAITING, and
 * must release the request whatever the outcome. After calling any function here, the owner waits
 * for a limited time until its "unconfirmed" count is zero.
 */
extern ZklAdmission zkl_request_ask(ZklStep *step, ZklOwner *owner, const ZklAsk *ask,
									ZklRequest **request);

/* Turns a timed wait whose time is up into a try, which only a witness can refuse. */
extern void zkl_request_stop_waiting(ZklStep *step, ZklRequest *request);

/*
 * A deferred try takes its place in the queue early, but holds nothing, and so refuses nobody.
 * Those behind it wait, so unless it proceeds soon, it ends with ZKL_ASK_AGAIN. It must be
 * exclusive: a shared one could outstay the holders of a firm ticket, and pass for a witness.
 */
extern void zkl_request_proceed(ZklStep *step, ZklRequest *request);

extern void zkl_request_downgrade(ZklStep *step, ZklRequest *request);

/* The owner is woken when the token is known or has failed. */
extern void zkl_request_want_token(ZklStep *step, ZklRequest *request);

/* Ends a wait or a hold, and frees the request. */
extern void zkl_request_release(ZklStep *step, ZklRequest *request);

extern void zkl_owner_stop_awaiting(ZklOwner *owner);

/* Has the owner lost a lock that it holds? Needs no lock on the table. */
extern bool zkl_owner_has_lost(ZklTable *table, const ZklOwner *owner, int64_t now_us);

#endif

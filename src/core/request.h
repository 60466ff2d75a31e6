/*
 * request.h
 *	  What a backend tells the core: it wants a lock, gives up on it, or lets it go.
 */
#ifndef ZKL_REQUEST_H
#define ZKL_REQUEST_H

#include "core/table.h"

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

extern void zkl_owner_stop_settling(ZklOwner *owner);

/* Has it lost a lock that it holds? Needs no lock on the table. */
extern bool zkl_owner_has_lost(ZklTable *table, const ZklOwner *owner, int64_t now_us);

#endif

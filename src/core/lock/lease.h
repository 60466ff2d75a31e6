/*
 * lease.h
 *	  How long this instance can prove that its ZooKeeper session is alive.
 */
#ifndef ZKL_CORE_LOCK_LEASE_H
#define ZKL_CORE_LOCK_LEASE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "core/clock.h"

#define ZKL_NO_EPOCH 0
#define ZKL_LOST_EPOCH UINT32_MAX /* is never the current one */

/*
 * Every field is atomic, so that a process that stalls while it holds the table's lock cannot keep
 * others from reading the lease.
 */
typedef struct ZklLease
{
	/* The epoch and its deadline. Only the worker extends the lease; any process may end it. */
	_Atomic uint64_t word;

	/* The shortest timeout that any server granted to this session. The worker writes it. */
	_Atomic int64_t timeout_us;

	/* The watchdog counts as alive until this time. The watchdog writes it. */
	_Atomic int64_t watchdog_until_us;

	/* Set by the worker while the servers are not known to be one ensemble. */
	_Atomic bool grants_paused;
} ZklLease;

extern void zkl_lease_init(ZklLease *lease);
extern int64_t zkl_lease_deadline(const ZklLease *lease);

/* Returns the current epoch. If the lease has run out, this first ends its epoch for good. */
extern uint32_t zkl_lease_epoch(ZklLease *lease, int64_t now_us);
extern void zkl_lease_end(ZklLease *lease);

/* Records the timeout that a server granted to a connection attempt begun at handshake_us. */
extern void zkl_lease_grant_timeout(ZklLease *lease, int64_t timeout_us, int64_t handshake_us);

/* Is enough of the lease left to start a hold? */
extern bool zkl_lease_is_ample(const ZklLease *lease, int64_t now_us);

/* Can the lease stay ample over a link with this round trip? */
extern bool zkl_lease_suits_round_trip(const ZklLease *lease, int64_t round_trip_us);

/* The epoch that a grant made now belongs to, or ZKL_NO_EPOCH if none may be made. */
extern uint32_t zkl_lease_grant_epoch(const ZklLease *lease, int64_t now_us);

#define ZKL_PROOF_SAMPLES 64
#define ZKL_NO_ANCHOR INT64_MIN

/* One connection's evidence that the session is alive. Private to the worker. */
typedef struct ZklProof
{
	int64_t handshake_us; /* when the attempt to connect began */

	/* The reply to a write sent now will prove that the leader heard from us after this time. */
	int64_t anchor_us;

	uint64_t sample_count;
	struct
	{
		int64_t sent_us;
		int64_t replied_us;
	} samples[ZKL_PROOF_SAMPLES];
} ZklProof;

extern void zkl_proof_init(ZklProof *proof, int64_t handshake_us);
extern void zkl_proof_note_reply(ZklProof *proof, const ZklLease *lease, int64_t sent_us,
								 int64_t now_us);

/* Returns the shortest of the last few round trips, so that one slow reply does not count. */
extern int64_t zkl_proof_round_trip_us(const ZklProof *proof);

/* Would one more write make the lease ample? */
extern bool zkl_proof_is_ample(const ZklProof *proof, const ZklLease *lease, int64_t now_us);

/* Handles a write's reply. anchor_us is the proof's anchor as it stood when the write was sent. */
extern void zkl_proof_note_write(ZklProof *proof, ZklLease *lease, int64_t sent_us,
								 int64_t anchor_us, int64_t now_us);

#endif

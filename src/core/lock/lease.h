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

/* Atomic throughout: a stalled process that has the table must not keep anybody from reading it. */
typedef struct ZklLease
{
	_Atomic uint64_t word;			   /* epoch and deadline; the worker extends, anybody ends */
	_Atomic int64_t timeout_us;		   /* the least that the session was granted; the worker's */
	_Atomic int64_t watchdog_until_us; /* the watchdog counts as alive till then; its own */
	_Atomic bool
		grants_paused; /* the worker's: it is not known that the servers are one ensemble */
} ZklLease;

extern void zkl_lease_init(ZklLease *lease);
extern int64_t zkl_lease_deadline(const ZklLease *lease);

/* The current epoch. One whose lease has run out is ended first, for good. */
extern uint32_t zkl_lease_epoch(ZklLease *lease, int64_t now_us);
extern void zkl_lease_end(ZklLease *lease);

/* Takes the timeout that a server granted to a connection attempt that began at handshake_us. */
extern void zkl_lease_grant_timeout(ZklLease *lease, int64_t timeout_us, int64_t handshake_us);

/* Is enough of it left to start a hold? */
extern bool zkl_lease_is_ample(const ZklLease *lease, int64_t now_us);

/* Can it stay ample over a link with this round trip? */
extern bool zkl_lease_suits_round_trip(const ZklLease *lease, int64_t round_trip_us);

/* The epoch that a grant made now belongs to, or ZKL_NO_EPOCH if none may be made. */
extern uint32_t zkl_lease_grant_epoch(const ZklLease *lease, int64_t now_us);

#define ZKL_PROOF_SAMPLES 64
#define ZKL_NO_ANCHOR INT64_MIN

/* What one connection has shown of the session. Private to the worker. */
typedef struct ZklProof
{
	int64_t handshake_us; /* when the attempt to connect began */
	int64_t anchor_us;	  /* a write sent now proves that the leader heard from us after this */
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

/* The least of the last few, so that one slow answer does not count. */
extern int64_t zkl_proof_round_trip_us(const ZklProof *proof);

/* Would one more write make the lease ample? */
extern bool zkl_proof_is_ample(const ZklProof *proof, const ZklLease *lease, int64_t now_us);

/* A write was answered. anchor_us is the proof's anchor as it stood when that write was sent. */
extern void zkl_proof_note_write(ZklProof *proof, ZklLease *lease, int64_t sent_us,
								 int64_t anchor_us, int64_t now_us);

#endif

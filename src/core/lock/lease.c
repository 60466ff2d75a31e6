/*
 * lease.c
 *	  Derives the lease from ZooKeeper's replies, and numbers its unbroken stretches as epochs.
 *
 * The leader expires a session when it has not heard of the session for T, the session timeout. A
 * follower reports its sessions only in reply to the leader's ping. Pings come every half tickTime,
 * which is at most T/4.
 *
 * Take two writes, the second sent after the first one's reply. A ping sent before the first write
 * reaches the follower ahead of that write's commit, so the follower's report reaches the leader
 * ahead of the second write. When the second write's reply arrives, the leader has therefore heard
 * of every call whose reply arrived at least T/4 before the first write was sent.
 */
#include "core/lock/lease.h"
#include "core/check.h"

/* In thousandths of T. The lag is T/4, plus a tenth of that for clock drift. */
#define LEASE_SHARE 900
#define LAG_SHARE 275
#define AMPLE_SHARE 450
#define SAMPLE_GAP_SHARE 10

#define ROUND_TRIP_SAMPLES 3

#define DEADLINE_BITS 42 /* milliseconds: 139 years of uptime */
#define EPOCH_MAX ((1U << (64 - DEADLINE_BITS)) - 1)

static int64_t
share_us(const ZklLease *lease, int thousandths)
{
	return lease->timeout_us * thousandths / 1000;
}

static uint32_t
epoch_of(uint64_t word)
{
	return (uint32_t) (word >> DEADLINE_BITS);
}

static int64_t
deadline_of(uint64_t word)
{
	return (int64_t) (word & (((uint64_t) 1 << DEADLINE_BITS) - 1)) * ZKL_MS;
}

static uint64_t
pack(uint32_t epoch, int64_t deadline_us)
{
	return (uint64_t) epoch << DEADLINE_BITS | (uint64_t) (deadline_us / ZKL_MS);
}

/* The next epoch, which has no lease yet. */
static uint64_t
ended(uint64_t word)
{
	return pack(epoch_of(word) % EPOCH_MAX + ZKL_OBEYS(ZKL_RULE_EPOCH), 0);
}

void
zkl_lease_init(ZklLease *lease)
{
	lease->word = pack(1, 0);
	lease->timeout_us = 0;
	lease->watchdog_until_us = 0;
	lease->grants_paused = false;
}

int64_t
zkl_lease_deadline(const ZklLease *lease)
{
	return deadline_of(lease->word);
}

uint32_t
zkl_lease_epoch(ZklLease *lease, int64_t now_us)
{
	uint64_t word = lease->word;

	while (ZKL_OBEYS(ZKL_RULE_LEASE) && deadline_of(word) != 0 && deadline_of(word) <= now_us)
	{
		if (atomic_compare_exchange_strong(&lease->word, &word, ended(word)))
			return epoch_of(ended(word));
	}
	return epoch_of(word);
}

void
zkl_lease_end(ZklLease *lease)
{
	uint64_t word = lease->word;

	while (!atomic_compare_exchange_strong(&lease->word, &word, ended(word)))
		continue;
}

void
zkl_lease_grant_timeout(ZklLease *lease, int64_t timeout_us, int64_t handshake_us)
{
	uint64_t word = lease->word;
	int64_t limit_us;

	if (lease->timeout_us != 0 && timeout_us >= lease->timeout_us)
		return;

	/* A server that grants less than the last one brings the session's expiry forward. */
	lease->timeout_us = timeout_us;
	limit_us = handshake_us + share_us(lease, LEASE_SHARE);
	while (deadline_of(word) > limit_us &&
		   !atomic_compare_exchange_strong(&lease->word, &word, pack(epoch_of(word), limit_us)))
		continue;
}

static bool
is_ample(const ZklLease *lease, uint64_t word, int64_t now_us)
{
	return deadline_of(word) > now_us + share_us(lease, AMPLE_SHARE);
}

bool
zkl_lease_is_ample(const ZklLease *lease, int64_t now_us)
{
	return is_ample(lease, lease->word, now_us);
}

/* The proof takes three round trips: the call that the leader hears of, and the two writes. */
bool
zkl_lease_suits_round_trip(const ZklLease *lease, int64_t round_trip_us)
{
	return 3 * round_trip_us < share_us(lease, LEASE_SHARE - LAG_SHARE - AMPLE_SHARE);
}

uint32_t
zkl_lease_grant_epoch(const ZklLease *lease, int64_t now_us)
{
	uint64_t word = lease->word;

	if (lease->grants_paused)
		return ZKL_NO_EPOCH;
	if (ZKL_OBEYS(ZKL_RULE_GRANT_NEEDS_LEASE) &&
		(!is_ample(lease, word, now_us) || lease->watchdog_until_us <= now_us))
		return ZKL_NO_EPOCH;
	return epoch_of(word);
}

static void
extend(ZklLease *lease, int64_t deadline_us, int64_t now_us)
{
	uint64_t word;

	zkl_lease_epoch(lease, now_us);
	word = lease->word;
	while (deadline_us > zkl_later(now_us, deadline_of(word)) &&
		   !atomic_compare_exchange_strong(&lease->word, &word, pack(epoch_of(word), deadline_us)))
		continue;
}

void
zkl_proof_init(ZklProof *proof, int64_t handshake_us)
{
	proof->handshake_us = handshake_us;
	proof->anchor_us = ZKL_NO_ANCHOR;
	proof->sample_count = 0;
}

void
zkl_proof_note_reply(ZklProof *proof, const ZklLease *lease, int64_t sent_us, int64_t now_us)
{
	uint64_t newest = (proof->sample_count - 1) % ZKL_PROOF_SAMPLES;
	uint64_t next = proof->sample_count % ZKL_PROOF_SAMPLES;

	if (proof->sample_count > 0 &&
		now_us < proof->samples[newest].replied_us + share_us(lease, SAMPLE_GAP_SHARE))
		return;
	proof->samples[next].sent_us = sent_us;
	proof->samples[next].replied_us = now_us;
	proof->sample_count++;
}

int64_t
zkl_proof_round_trip_us(const ZklProof *proof)
{
	int64_t least_us = proof->sample_count > 0 ? ZKL_NEVER : 0;

	for (uint64_t age = 1; age <= proof->sample_count && age <= ROUND_TRIP_SAMPLES; age++)
	{
		uint64_t i = (proof->sample_count - age) % ZKL_PROOF_SAMPLES;

		least_us = zkl_earlier(least_us, proof->samples[i].replied_us - proof->samples[i].sent_us);
	}
	return least_us;
}

bool
zkl_proof_is_ample(const ZklProof *proof, const ZklLease *lease, int64_t now_us)
{
	return proof->anchor_us > now_us + ZKL_MS - share_us(lease, LEASE_SHARE - AMPLE_SHARE);
}

/*
 * Returns when the newest sampled call with a reply by the given time was sent. If there is no such
 * call, the handshake serves.
 */
static int64_t
newest_sent(const ZklProof *proof, int64_t replied_by_us)
{
	for (uint64_t age = 1; age <= proof->sample_count && age <= ZKL_PROOF_SAMPLES; age++)
	{
		uint64_t i = (proof->sample_count - age) % ZKL_PROOF_SAMPLES;

		if (proof->samples[i].replied_us <= replied_by_us)
			return proof->samples[i].sent_us;
	}
	return proof->handshake_us;
}

void
zkl_proof_note_write(ZklProof *proof, ZklLease *lease, int64_t sent_us, int64_t anchor_us,
					 int64_t now_us)
{
	int64_t heard_us = newest_sent(proof, sent_us - share_us(lease, LAG_SHARE));

	if (anchor_us != ZKL_NO_ANCHOR)
		extend(lease, anchor_us + share_us(lease, LEASE_SHARE), now_us);
	proof->anchor_us =
		zkl_later(proof->anchor_us, ZKL_OBEYS(ZKL_RULE_LEASE_LAG) ? heard_us : sent_us);
}

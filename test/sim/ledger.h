/*
 * ledger.h
 *	  What every caller asked for and was told, in true time. The checkers judge from this.
 */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include "instance.h"

typedef enum BidState
{
	BID_WAITING,
	BID_HELD,
	BID_OVER
} BidState;

/* One caller's wait for a lock, and then its hold. */
struct Bid
{
	Bid *older; /* for the same lock */
	Bid *next_returning;
	int number;
	const char *name;
	Backend *backend; /* NULL for a foreign client */
	ZklRequest *request;
	int lock;
	ZklMode asked_mode;
	ZklMode mode;
	int permits;
	bool is_try;
	bool is_deferred;
	bool overtakes;
	int64_t linger_us;
	bool is_upgrade;
	BidState state;
	Znode *node; /* that it was granted on */
	int grant_number;
	int64_t token;		  /* 0 until it is known */
	ZklMode token_mode;	  /* its mode at that time */
	bool has_stale_spare; /* its token is a spare of a ticket that had been deleted by hand */
	int64_t token_epoch;  /* tokens start over when ZooKeeper is wiped */

	int64_t asked_us;
	int64_t tried_us; /* since when a refusal needs a witness */
	int64_t granted_us;

	/* While it is a witness: an undecided try is none, and it stays one until its call returns. */
	int64_t counts_from_us;
	int64_t counts_until_us;
	int64_t exclusive_until_us;
};

typedef struct Ledger
{
	int numbers;
	Bid *newest[MAX_LOCKS];
	int64_t changed_us[MAX_LOCKS];	/* when a bid or a znode last came or went */
	int64_t tampered_us[MAX_LOCKS]; /* when a ticket was last deleted by hand, or 0 */
	int64_t progress_us;			/* when any caller last did or learnt something */
	int64_t disturbed_until_us;		/* every fault so far has blown over by then */
	bool root_was_missing;
	bool session_moved_back; /* by a handshake that its client had given up on */
	bool needs_sweep;		 /* something happened that may leave an empty directory behind */
} Ledger;

extern Ledger ledger;

#define EACH_BID(bid, lock) for (Bid *bid = ledger.newest[lock]; bid; bid = bid->older)

extern void ledger_reset(void);
extern Bid *ledger_ask(Backend *backend, int lock, const Wish *wish);
extern void ledger_proceed(Bid *bid);
extern void ledger_grant(Bid *bid);
extern void ledger_refuse(Bid *bid, ZklOutcome outcome);
extern void ledger_end(Bid *bid);
extern void ledger_note_change(int lock);
extern void ledger_orphan(const Instance *instance, int lock);

/* The znode that stands, or stood, for the bid. NULL if there is none yet. */
extern Znode *ledger_node(const Bid *bid);

/* Do the two exclude each other outright? Permits of one semaphore do not. */
extern bool ledger_conflict(ZklMode a_mode, int a_permits, ZklMode b_mode, int b_permits);

/* Has no fault been felt since then? */
static inline bool
ledger_calm_since(int64_t since_us)
{
	return since_us > ledger.disturbed_until_us;
}

/* Ample for any one exchange with ZooKeeper, a new connection included, when all is calm. */
static inline int64_t
ledger_prompt_us(void)
{
	return 50 * setup.hop_us + 3 * ZKL_MS;
}

/* A ticket in use turns firm within this long, on the slowest clock. */
#define FIRM_WITHIN_US (130 * ZKL_MS)

#endif

/*
 * checkers.h
 *	  The promises, each judged from the ledger and the tree.
 */
#ifndef SIM_CHECKERS_H
#define SIM_CHECKERS_H

#include "ledger.h"

extern const char *const outcome_names[ZKL_REJECTED + 1];

/* ledger.c */
extern void check_transaction(const Transaction *txn);

/* check_exclusion.c: one holder. */
extern void check_exclusion(const Bid *bid);

/* check_lost.c: no work on a lost lock. */
extern void check_grant_is_backed(const Bid *bid);
extern void check_holders_are_gone(const Znode *node);
extern void check_commit(const Backend *backend);

/* check_cleanup.c: nothing is left behind. */
extern void check_path_budget(const Session *session);
extern void check_deletion_is_ours(const Transaction *txn, const Znode *node);
extern void check_watches(const Instance *instance);
extern const char *check_find_leftover(void); /* other than a directory */
extern bool check_has_leftover_directory(void);

/* check_idle.c: an idle ticket is in nobody's way. */
extern void check_note_leaving(const Bid *bid);
extern void check_idle_spell(const Znode *node);
extern void check_room_is_made(const Backend *backend);
extern void check_idle_counts(const Instance *instance);

/* check_order.c: first come, first served. */
extern void check_order(const Bid *bid);

/* check_tries.c: a try is exact. */
extern void check_refusal(const Bid *bid, ZklOutcome outcome);
extern void check_admission(const Backend *backend, ZklAdmission admission);

/* check_tokens.c */
extern void check_token(const Bid *bid);

/* check_replication.c: the next holder sees the last one's commits. */
extern void check_replication(const Bid *bid);
extern void check_note_position_read(const Instance *reader, const char *name);
extern void check_gate_is_prompt(const Backend *backend);

/* check_liveness.c */
extern void check_note_stimulus(void);
extern void check_outcome_is_prompt(const Bid *bid);
extern void check_sharing(int lock);
extern void check_wait_was_short(const Backend *backend, const char *what);
extern void check_termination(const Backend *backend);
extern void check_worker_is_bounded(const Instance *instance);
extern void check_progress(void);

#endif

/*
 * answers.h
 *	  What this instance does and says when it is asked a question.
 */
#ifndef ZKL_WORKER_PEERS_ANSWERS_H
#define ZKL_WORKER_PEERS_ANSWERS_H

#include "lib/stringinfo.h"

#include "shared/peers/instance_snapshot.h"

/* Appends a snapshot. A question for another session gets the counters alone. */
extern void zkl_answer(StringInfo out, const ZklQuestion *question);

/* Like zkl_answer, but resumable in the way of zkl_snapshot_continue. */
extern void zkl_answer_continue(StringInfo out, const ZklQuestion *question,
								ZklSnapshotCursor *cursor, int enough);

#endif

/*
 * instance_snapshot.h
 *	  Takes this instance's snapshot.
 */
#ifndef ZKL_SHARED_PEERS_INSTANCE_SNAPSHOT_H
#define ZKL_SHARED_PEERS_INSTANCE_SNAPSHOT_H

#include "lib/stringinfo.h"

#include "core/peers/cluster_snapshot.h"
#include "core/peers/message.h"
#include "shared/slot.h"

/* How far a snapshot has got. It starts zeroed. */
typedef struct ZklSnapshotCursor
{
	bool has_begun;
	bool is_done;
	int next_request;
} ZklSnapshotCursor;

extern void zkl_snapshot_append(StringInfo out, ZklFrame frame);

/* This instance and its counters. The name is written into ZKL_INSTANCE_NAME_SIZE bytes. */
extern ZklInstance zkl_snapshot_instance(char *name);

/* Appends the instance, and those of its holders and waiters that the question is about. */
extern void zkl_snapshot_take(StringInfo out, const ZklQuestion *question);

/* Like zkl_snapshot_take, but resumable: it stops early once "out" exceeds "enough" bytes. */
extern void zkl_snapshot_continue(StringInfo out, const ZklQuestion *question,
								  ZklSnapshotCursor *cursor, int enough);

/* A backend that asks for all locks takes the local snapshot itself, which spares the worker. */
static inline bool
zkl_snapshot_is_left_to_reader(const ZklQuestion *question)
{
	return question->topic == ZKL_ASK_ALL && question->session == 0;
}

static inline ZklText
zkl_snapshot_text(const StringInfoData *snapshot)
{
	return (ZklText){snapshot->data, snapshot->len};
}

#endif

/*
 * position.h
 *	  The znode in which an instance publishes how far its commits under locks reach.
 */
#ifndef ZKL_CORE_REPLICATION_POSITION_H
#define ZKL_CORE_REPLICATION_POSITION_H

#include "core/format/frame.h"
#include "core/format/node.h"

#define ZKL_POSITION_SLOTS 64
#define ZKL_POSITION_NODE_SIZE sizeof("position-0123456789abcdef")
#define ZKL_POSITION_DATA_SIZE                                                                     \
	(ZKL_INSTANCE_NAME_SIZE + (1 + ZKL_POSITION_SLOTS) * ZKL_FRAME_OVERHEAD)

/* Stands for all the slots that found no room, with the least progress among them. */
#define ZKL_OTHER_SLOTS 0

/* How far the subscriber of a logical replication slot has come, in the publisher's WAL. */
typedef struct ZklSlotProgress
{
	uint64_t slot;		 /* a hash of its name */
	uint64_t applied;	 /* a crash of the subscriber can undo this */
	uint64_t durable;	 /* but not this */
	int64_t reported_at; /* when the subscriber said "applied", by its own clock */
	int sender;			 /* the walsender that heard it, or 0. Not stored. */
} ZklSlotProgress;

typedef struct ZklPosition
{
	uint64_t system; /* PostgreSQL's system identifier */
	uint32_t timeline;
	uint64_t committed;		  /* the end of the last commit under a lock, or later */
	uint32_t parent_timeline; /* or 0 */
	uint64_t forked_at;		  /* where the timeline left its parent */
	uint64_t standbys_have;	  /* every standby with a slot here has received this much */
	char instance[ZKL_INSTANCE_NAME_SIZE];
	int slot_count;
	ZklSlotProgress slots[ZKL_POSITION_SLOTS];
} ZklPosition;

extern void zkl_position_format_node(uint64_t session, char *node);

/* Returns the session, or 0 for any other znode's name. */
extern uint64_t zkl_position_parse_node(const char *node);

/* Returns the length. */
extern int zkl_position_write(const ZklPosition *position, char *data);

/* Reads up to any damage. */
extern void zkl_position_read(ZklText data, ZklPosition *position);

/* Never ZKL_OTHER_SLOTS. */
extern uint64_t zkl_position_hash_slot(const char *name);

extern void zkl_position_add_slot(ZklPosition *position, ZklSlotProgress progress);

/* Returns NULL if the publisher has no such slot. */
extern const ZklSlotProgress *zkl_position_find_slot(const ZklPosition *position, uint64_t slot);

#endif

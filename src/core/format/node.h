/*
 * node.h
 *	  The names and data of the znodes in a lock's directory.
 */
#ifndef ZKL_CORE_FORMAT_NODE_H
#define ZKL_CORE_FORMAT_NODE_H

#include <stdbool.h>
#include <stdint.h>

#define ZKL_PERMITS_MAX 10000
#define ZKL_INSTANCE_NAME_SIZE 64
#define ZKL_ASKER_MAX 200 /* bytes that describe the caller of zk_terminate_holder */

/* Room for any ticket's name, and for those of Curator and kazoo. */
#define ZKL_NODE_NAME_SIZE 80
#define ZKL_NODE_DATA_SIZE (3 + ZKL_INSTANCE_NAME_SIZE)

/* ZooKeeper's counter sticks at 2^31 - 1. A directory that gets this far is made anew. */
#define ZKL_SEQUENCE_LIMIT 2000000000

/* The data of a directory that zklock made, and so may delete. */
#define ZKL_DIRECTORY_MARK "zklock"

typedef enum ZklMode
{
	ZKL_EXCLUSIVE,
	ZKL_SHARED,
	ZKL_PERMIT /* one permit of a semaphore that has two or more */
} ZklMode;

/* What a ticket's data says. Neither flag is ever cleared. */
#define ZKL_FLAG_FIRM 1
#define ZKL_FLAG_SHARED 2

/* What a child's name says. */
typedef struct ZklNode
{
	const char *name;
	int64_t sequence; /* a negative counter reads as unsigned, past the limit */
	uint64_t session;
	uint64_t serial;
	int permits; /* 1 unless the mode is ZKL_PERMIT */
	ZklMode mode;
	bool probes;  /* a try or an upgrade: asks those ahead to turn firm */
	bool foreign; /* another client's: exclusive, and always firm */
} ZklNode;

/* Writes a ticket's name, up to where ZooKeeper appends the sequence number. Returns its length. */
extern int zkl_node_format_prefix(const ZklNode *node, char *name);
extern void zkl_node_format(const ZklNode *node, char *name);

/* False for a child that is not a lock request. The node points to the name, without copying it. */
extern bool zkl_node_parse(const char *name, ZklNode *node);

/*
 * Parses children into queue order, leaving out those that are not requests. Returns how many
 * remain.
 */
extern int zkl_node_parse_queue(char *const *names, int count, ZklNode *queue);

extern int zkl_node_format_data(int flags, const char *instance, char *data);
extern int zkl_node_parse_flags(const char *data, int len);

/* Writes printable ASCII into ZKL_INSTANCE_NAME_SIZE bytes, whatever the data holds. */
extern void zkl_node_parse_instance(const char *data, int len, char *instance);

#endif

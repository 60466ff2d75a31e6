/*
 * mailbox_io.h
 *	  Messages between the workers of different instances. Any of them may be lost.
 */
#ifndef ZKL_WORKER_PEERS_MAILBOX_IO_H
#define ZKL_WORKER_PEERS_MAILBOX_IO_H

#include "core/peers/mailbox.h"
#include "worker/zookeeper/client.h"

extern ZklMailbox zkl_mailbox;

/* Follows the membership, and hands over the messages that have come, each valid during the call.
 */
extern void zkl_mailbox_io_deliver(void (*receive)(const ZklMessage *message));

/* The messages in a listing of a mail directory. The array is allocated. */
extern ZklMessageName *zkl_mailbox_io_parse_listing(const ZklReply *reply, int *count);
extern void zkl_mailbox_io_delete(const char *root, const ZklMessageName *name,
								  ZklCallback callback);

/* Gives the mailbox its ZooKeeper calls. */
extern void zkl_mailbox_io_init(void);

#endif

/*
 * mailbox_io.h
 *	  Carries messages between the workers of different instances. Any message may be lost.
 */
#ifndef ZKL_WORKER_PEERS_MAILBOX_IO_H
#define ZKL_WORKER_PEERS_MAILBOX_IO_H

#include "core/peers/mailbox.h"
#include "worker/zookeeper/client.h"

extern ZklMailbox zkl_mailbox;

/*
 * Tells the mailbox of changes among the peers, and hands over the messages that have been read.
 * Each message is valid only until "receive" returns.
 */
extern void zkl_mailbox_io_deliver(void (*receive)(const ZklMessage *message));

/* The messages in a listing of ZKL_MESSAGES_DIRECTORY, as a palloc'd array. */
extern ZklMessageName *zkl_mailbox_io_parse_listing(const ZklReply *reply, int *count);
extern void zkl_mailbox_io_delete(const char *root, const ZklMessageName *name,
								  ZklCallback callback);

/* Gives the mailbox its ZooKeeper calls. */
extern void zkl_mailbox_io_init(void);

#endif

/*
 * mailbox.h
 *	  Decides when messages are listed, read and deleted, and whether a peer may be sent more.
 */
#ifndef ZKL_CORE_PEERS_MAILBOX_H
#define ZKL_CORE_PEERS_MAILBOX_H

#include "core/peers/lane.h"

#ifdef ZKL_SIMULATION
#define ZKL_MAX_PEERS 8
#else
#define ZKL_MAX_PEERS 4096
#endif

/* One batch, which a grant or a heartbeat may have to wait for. Its deletes are one write. */
#define ZKL_READS_AT_ONCE 16
#define ZKL_DELETES_AT_ONCE 256

/* What a sender has stored beyond its newest so many is a backlog, and is deleted unread. */
#define ZKL_READS_PER_SENDER 128

/* What one listing leaves over waits for the next. */
#define ZKL_READS_PER_LISTING 1024
#define ZKL_DISCARDS_PER_LISTING 4096

typedef struct ZklMailbox ZklMailbox;

/* ZooKeeper calls, done in order. Each is reported once, even if it is lost, and maybe at once. */
typedef struct ZklMailboxIo
{
	void (*list)(ZklMailbox *mailbox); /* after setting the watch that a new message fires */
	void (*read)(ZklMailbox *mailbox, const ZklMessageName *name); /* needs no report */
	void (*remove)(ZklMailbox *mailbox, const ZklMessageName *names, int count);
	void (*post)(ZklMailbox *mailbox, const ZklMessageName *name, const ZklMessage *message);
} ZklMailboxIo;

typedef struct ZklAddressee
{
	ZklPeer peer;
	int unread;		  /* of our messages, at most */
	int posted_since; /* the last listing was sent */
} ZklAddressee;

/* It starts zeroed, but for its calls. */
struct ZklMailbox
{
	const ZklMailboxIo *io;
	uint64_t self; /* 0 while it is closed */
	uint64_t serial;
	int posting_bytes; /* of pieces whose post has not been reported */

	bool has_news;
	bool is_listing;
	bool is_listing_outdated; /* the peers have changed since it was sent */
	bool wants_count;		  /* of what the peers have not read */
	int64_t list_after_us;
	int64_t count_after_us;
	int64_t count_pause_us;

	/* The work that the last listing gave. */
	bool has_more;
	bool is_deleting;
	int reads_done;
	int read_count;
	int discard_count;
	ZklMessageName reads[ZKL_READS_PER_LISTING];
	ZklMessageName discards[ZKL_DISCARDS_PER_LISTING];

	int peer_count;
	ZklAddressee peers[ZKL_MAX_PEERS]; /* by session */
};

/* Also for each change of the peers. A session of 0 closes it. */
extern void zkl_mailbox_open(ZklMailbox *mailbox, uint64_t self, const ZklPeer *peers, int count);

/* Returns when it must run again, unless a report comes first. */
extern int64_t zkl_mailbox_work(ZklMailbox *mailbox, int64_t now_us);

/* The reports. A listing has everybody's messages, and is reordered. */
extern void zkl_mailbox_rung(ZklMailbox *mailbox);
extern void zkl_mailbox_listed(ZklMailbox *mailbox, ZklMessageName *names, int count,
							   int64_t now_us);
extern void zkl_mailbox_removed(ZklMailbox *mailbox, bool has_removed_any);
extern void zkl_mailbox_posted(ZklMailbox *mailbox, int piece_bytes);

/* NULL if there is none. Valid until the mailbox is opened again. */
extern ZklAddressee *zkl_mailbox_find_addressee(ZklMailbox *mailbox, uint64_t session);

/* Post only if there is room. Either call may give zkl_mailbox_work something to do. */
extern bool zkl_mailbox_has_room(ZklMailbox *mailbox, const ZklAddressee *addressee, ZklLane lane);
extern void zkl_mailbox_post(ZklMailbox *mailbox, ZklAddressee *addressee, ZklMessage message,
							 int64_t now_us);

/* Goes by the clock, so that a new worker repeats none of its predecessor's numbers. */
extern uint64_t zkl_mailbox_next_serial(ZklMailbox *mailbox, int64_t now_us);

#endif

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

/* The size of a batch, which a grant or heartbeat may wait behind. Its deletes are one write. */
#define ZKL_READS_AT_ONCE 16
#define ZKL_DELETES_AT_ONCE 256

/*
 * Only this many of a sender's newest messages are read. Older ones, the backlog, are deleted
 * unread.
 */
#define ZKL_READS_PER_SENDER 128

/* Messages beyond these limits wait for the next listing. */
#define ZKL_READS_PER_LISTING 1024
#define ZKL_DISCARDS_PER_LISTING 4096

typedef struct ZklMailbox ZklMailbox;

/*
 * The mailbox's ZooKeeper calls, which are done in order. The end of each is reported once, even if
 * the call is lost, and possibly before the function returns.
 */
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
	int unread;		  /* an upper bound on our messages that the peer has not read */
	int posted_since; /* messages posted since the last listing was requested */
} ZklAddressee;

/* It starts zeroed, except for io. */
struct ZklMailbox
{
	const ZklMailboxIo *io;
	uint64_t self; /* our session; 0 while the mailbox is closed */
	uint64_t serial;
	int posting_bytes; /* of pieces whose post has not been reported */

	bool has_news;
	bool is_listing;
	bool is_listing_outdated; /* the peers have changed since the listing was requested */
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

/* Call this again whenever the peers change. A session of 0 closes the mailbox. */
extern void zkl_mailbox_open(ZklMailbox *mailbox, uint64_t self, const ZklPeer *peers, int count);

/* Returns when it must be called again, unless a report comes first. */
extern int64_t zkl_mailbox_work(ZklMailbox *mailbox, int64_t now_us);

/*
 * The reports: the watch has fired, or a call has ended. A listing has the messages of all
 * instances, and zkl_mailbox_listed overwrites that array.
 */
extern void zkl_mailbox_notified(ZklMailbox *mailbox);
extern void zkl_mailbox_listed(ZklMailbox *mailbox, ZklMessageName *names, int count,
							   int64_t now_us);
extern void zkl_mailbox_removed(ZklMailbox *mailbox, bool has_removed_any);
extern void zkl_mailbox_posted(ZklMailbox *mailbox, int piece_bytes);

/* NULL if no peer has this session. Valid until the mailbox is opened again. */
extern ZklAddressee *zkl_mailbox_find_addressee(ZklMailbox *mailbox, uint64_t session);

/* Post only if there is room. Either function may give zkl_mailbox_work something to do. */
extern bool zkl_mailbox_has_room(ZklMailbox *mailbox, const ZklAddressee *addressee, ZklLane lane);
extern void zkl_mailbox_post(ZklMailbox *mailbox, ZklAddressee *addressee, ZklMessage message,
							 int64_t now_us);

/* Serials follow the clock, so that a new worker repeats none of its predecessor's numbers. */
extern uint64_t zkl_mailbox_next_serial(ZklMailbox *mailbox, int64_t now_us);

#endif

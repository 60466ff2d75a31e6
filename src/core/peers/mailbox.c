/*
 * mailbox.c
 *	  Works through one listing of the messages at a time, a few calls at once.
 *
 * The listing also shows which of our own messages are still stored. Counting them needs no help
 * from the addressee, so the count bounds what piles up for a frozen peer of any release.
 */
#include <stdlib.h>

#include "core/peers/mailbox.h"

/*
 * Once a peer has this many unread messages, they are counted again by a new listing, early enough
 * to keep a long answer moving.
 */
#define RECOUNT_AT 8
#define FIRST_COUNT_PAUSE_US (2 * ZKL_MS)
#define LONGEST_COUNT_PAUSE_US (200 * ZKL_MS)

/* Keeps the listings of a backlog to a small share of the connection's time. */
#define LONG_LISTING 256
#define PAUSE_PER_NAME_US 10

#define UNCOUNTED (INT32_MAX / 2)

static int
compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int
compare_addressees(const void *left, const void *right)
{
	const ZklAddressee *a = left;
	const ZklAddressee *b = right;

	return compare_numbers(a->peer.session, b->peer.session);
}

static int
compare_names(const void *left, const void *right)
{
	const ZklMessageName *a = left;
	const ZklMessageName *b = right;

	return a->from != b->from ? compare_numbers(a->from, b->from)
							  : compare_numbers(a->serial, b->serial);
}

void
zkl_mailbox_open(ZklMailbox *mailbox, uint64_t self, const ZklPeer *peers, int count)
{
	if (self != mailbox->self)
		mailbox->reads_done = mailbox->read_count = mailbox->discard_count = 0;
	mailbox->self = self;
	mailbox->has_news = true;
	mailbox->is_listing_outdated = true;
	mailbox->peer_count = count < ZKL_MAX_PEERS ? count : ZKL_MAX_PEERS;
	for (int i = 0; i < mailbox->peer_count; i++)
		mailbox->peers[i] = (ZklAddressee){.peer = peers[i], .unread = UNCOUNTED};
	qsort(mailbox->peers, mailbox->peer_count, sizeof(ZklAddressee), compare_addressees);
}

ZklAddressee *
zkl_mailbox_find_addressee(ZklMailbox *mailbox, uint64_t session)
{
	return bsearch(&(ZklAddressee){.peer.session = session}, mailbox->peers, mailbox->peer_count,
				   sizeof(ZklAddressee), compare_addressees);
}

uint64_t
zkl_mailbox_next_serial(ZklMailbox *mailbox, int64_t now_us)
{
	mailbox->serial = (uint64_t) zkl_later((int64_t) mailbox->serial + 1, now_us);
	return mailbox->serial;
}

bool
zkl_mailbox_has_room(ZklMailbox *mailbox, const ZklAddressee *addressee, ZklLane lane)
{
	mailbox->wants_count |= addressee->unread >= RECOUNT_AT;
	return addressee->unread < zkl_lane_limits[lane].unread_messages ||
		   !ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_UNREAD);
}

void
zkl_mailbox_post(ZklMailbox *mailbox, ZklAddressee *addressee, ZklMessage message, int64_t now_us)
{
	ZklMessageName name = {addressee->peer.session, mailbox->self,
						   zkl_mailbox_next_serial(mailbox, now_us)};

	addressee->unread++;
	addressee->posted_since++;
	mailbox->posting_bytes += message.piece.len;
	message.from = mailbox->self;
	mailbox->io->post(mailbox, &name, &message);
}

void
zkl_mailbox_posted(ZklMailbox *mailbox, int piece_bytes)
{
	mailbox->posting_bytes -= piece_bytes;
}

void
zkl_mailbox_notified(ZklMailbox *mailbox)
{
	mailbox->has_news = true;
}

/* If the last listing left work over, list again, but only if the deletes made progress. */
void
zkl_mailbox_removed(ZklMailbox *mailbox, bool has_removed_any)
{
	mailbox->is_deleting = false;
	mailbox->has_news |= mailbox->has_more && has_removed_any;
}

static void
count_unread(ZklMailbox *mailbox, const ZklMessageName *names, int count, int64_t now_us)
{
	bool is_behind = false;

	for (int i = 0; i < mailbox->peer_count; i++)
		mailbox->peers[i].unread = 0;
	for (int i = 0; i < count; i++)
	{
		ZklAddressee *addressee = names[i].from == mailbox->self
									  ? zkl_mailbox_find_addressee(mailbox, names[i].to)
									  : NULL;

		if (addressee != NULL && ++addressee->unread >= RECOUNT_AT)
			is_behind = true;
	}
	for (int i = 0; i < mailbox->peer_count; i++)
		mailbox->peers[i].unread += mailbox->peers[i].posted_since;
	mailbox->count_pause_us = is_behind
								  ? zkl_earlier(2 * mailbox->count_pause_us + FIRST_COUNT_PAUSE_US,
												LONGEST_COUNT_PAUSE_US)
								  : 0;
	mailbox->count_after_us = now_us + mailbox->count_pause_us;
}

/* Takes one sender's messages, oldest first, as far as there is room. */
static void
take_from_sender(ZklMailbox *mailbox, const ZklMessageName *names, int count)
{
	int backlog = ZKL_TRAFFIC_OBEYS(ZKL_TRAFFIC_BACKLOG) ? count - ZKL_READS_PER_SENDER : 0;
	int taken = 0;

	while (taken < backlog && mailbox->discard_count < ZKL_DISCARDS_PER_LISTING)
		mailbox->discards[mailbox->discard_count++] = names[taken++];
	while (taken >= backlog && taken < count && mailbox->read_count < ZKL_READS_PER_LISTING)
		mailbox->reads[mailbox->read_count++] = names[taken++];
	mailbox->has_more |= taken < count;
}

void
zkl_mailbox_listed(ZklMailbox *mailbox, ZklMessageName *names, int count, int64_t now_us)
{
	int own = 0;

	mailbox->is_listing = false;
	mailbox->list_after_us = count > LONG_LISTING ? now_us + count * PAUSE_PER_NAME_US : 0;
	if (mailbox->is_listing_outdated)
		return;
	count_unread(mailbox, names, count, now_us);
	for (int i = 0; i < count; i++)
		if (names[i].to == mailbox->self)
			names[own++] = names[i];
	if (own > 1)
		qsort(names, own, sizeof(ZklMessageName), compare_names);
	mailbox->has_more = false;
	mailbox->reads_done = mailbox->read_count = 0;
	for (int first = 0, end = 0; first < own; first = end)
	{
		while (end < own && names[end].from == names[first].from)
			end++;
		take_from_sender(mailbox, &names[first], end - first);
	}
}

static bool
has_work(const ZklMailbox *mailbox)
{
	return mailbox->reads_done < mailbox->read_count || mailbox->discard_count > 0;
}

/* The reads go first, since a read waits for any write ahead of it. */
static void
send_batch(ZklMailbox *mailbox)
{
	ZklMessageName names[ZKL_DELETES_AT_ONCE];
	int count = 0;

	while (count < ZKL_READS_AT_ONCE && mailbox->reads_done < mailbox->read_count)
	{
		names[count] = mailbox->reads[mailbox->reads_done++];
		mailbox->io->read(mailbox, &names[count++]);
	}
	while (count < ZKL_DELETES_AT_ONCE && mailbox->discard_count > 0)
		names[count++] = mailbox->discards[--mailbox->discard_count];
	mailbox->is_deleting = true;
	mailbox->io->remove(mailbox, names, count);
}

static void
list(ZklMailbox *mailbox)
{
	mailbox->has_news = mailbox->wants_count = mailbox->is_listing_outdated = false;
	mailbox->is_listing = true;
	for (int i = 0; i < mailbox->peer_count; i++)
		mailbox->peers[i].posted_since = 0;
	mailbox->io->list(mailbox);
}

int64_t
zkl_mailbox_work(ZklMailbox *mailbox, int64_t now_us)
{
	int64_t due_us;

	if (mailbox->self == 0 || mailbox->is_listing)
		return ZKL_NEVER;
	if (!mailbox->is_deleting && has_work(mailbox))
		send_batch(mailbox);

	/* The next listing follows the last delete, so no message is read twice. */
	if (has_work(mailbox) || !(mailbox->has_news || mailbox->wants_count))
		return ZKL_NEVER;
	due_us = zkl_later(mailbox->list_after_us, mailbox->has_news ? 0 : mailbox->count_after_us);
	if (due_us > now_us)
		return due_us;
	list(mailbox);
	return ZKL_NEVER;
}

/*
 * listings.c
 *	  Lists several directories, a few at a time, and joins the replies, which come in order.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "worker/zookeeper/listings.h"
#include "worker/zookeeper/reply_group.h"

/* Grants and heartbeats wait behind the listings in flight, so their number is limited. */
#define LISTINGS_AT_ONCE 64

typedef struct Listings
{
	ZklCallback callback;
	void *argument;
	ZklReplyGroup group;
	ZklStatus status; /* of the first directory */
	StringInfoData names;
	int parent_len; /* length of path up to and including its last slash */
	char path[ZKL_PATH_SIZE];
	int next; /* offset in elements of the next directory's name */
	int elements_len;
	char elements[ZKL_CALL_DATA_SIZE];
} Listings;

static void on_listed(const ZklReply *reply, void *argument);

static void
list(Listings *listings)
{
	zkl_reply_group_expect(&listings->group);
	zkl_client_send(&(ZklOp){.verb = ZKL_VERB_LIST, .path = listings->path}, NULL, on_listed,
					listings);
}

/* Sends further listings before it counts this reply, so that the group cannot end early. */
static void
take_reply(Listings *listings, const ZklReply *reply)
{
	while (!listings->group.lost && listings->next < listings->elements_len &&
		   listings->group.pending <= LISTINGS_AT_ONCE)
	{
		const char *element = listings->elements + listings->next;

		listings->next += (int) strlen(element) + 1;
		strlcpy(listings->path + listings->parent_len, element,
				ZKL_PATH_SIZE - listings->parent_len);
		list(listings);
	}
	if (!zkl_reply_group_take(&listings->group, reply))
		return;
	listings->callback(&(ZklReply){.lost = listings->group.lost,
								   .status = listings->status,
								   .data = listings->names.data,
								   .data_len = listings->names.len},
					   listings->argument);
	pfree(listings->names.data);
	pfree(listings);
}

static void
on_listed(const ZklReply *reply, void *argument)
{
	Listings *listings = argument;

	listings->group.lost |= reply->lost;
	if (listings->names.len == 0)
		listings->status = reply->status;
	for (int i = 0; i < reply->child_count; i++)
		appendBinaryStringInfo(&listings->names, reply->children[i],
							   (int) strlen(reply->children[i]) + 1);
	appendStringInfoChar(&listings->names, '\0');
	take_reply(listings, reply);
}

void
zkl_listings_start(const ZklOp *op, ZklCallback callback, void *argument)
{
	Listings *listings = palloc(sizeof(Listings));
	const char *slash = strrchr(op->path, '/');

	*listings = (Listings){.callback = callback,
						   .argument = argument,
						   .group.pending = 1,
						   .parent_len = slash != NULL ? (int) (slash + 1 - op->path) : 0,
						   .elements_len = op->data_len};
	initStringInfo(&listings->names);
	strlcpy(listings->path, op->path, ZKL_PATH_SIZE);
	if (op->data_len > 0)
		memcpy(listings->elements, op->data, op->data_len);
	list(listings);
	take_reply(listings, NULL);
}

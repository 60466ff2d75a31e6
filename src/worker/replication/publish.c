/*
 * publish.c
 *	  Gathers this instance's position, and writes it when the core's publisher says so.
 */
#include "postgres.h"

#include "access/timeline.h"

#include "core/replication/publisher.h"
#include "shared/compat.h"
#include "shared/replication/state.h"
#include "shared/settings.h"
#include "worker/peers/peers.h"
#include "worker/replication/publish.h"
#include "worker/replication/slots.h"

/* Nothing announces a subscriber's report, so it is polled for: less often as the position ages. */
#define ACTIVE_POLL_US (100 * ZKL_MS)
#define IDLE_POLL_US ZKL_SECOND

static ZklPublisher publisher;
static char path[ZKL_PEER_PATH_SIZE];
static uint64 path_session;
static uint64 seen_peer_changes;
static int64 moved_us; /* when a new position was last sent */
static int64 poll_us;

/*
 * Once publishing has begun, it goes on: a standby without a slot may only have lost its
 * connection.
 */
static bool
is_publishing(void)
{
	if (RecoveryInProgress() || zkl_settings.root_problem != NULL)
		return false;

	/* Which of the commits before this start, or this promotion, were under locks is not known. */
	if (!zkl_replication->covers_earlier_commits)
		zkl_note_commit(zkl_flushed_lsn());
	zkl_replication->covers_earlier_commits = true;
	if (!zkl_saved->has_replicas && zkl_slots_has_replicas())
		zkl_saved->has_replicas = true;
	return zkl_saved->has_replicas;
}

static void
follow_session_and_root(void)
{
	uint64 session = zkl_shared->table->session;
	char node[ZKL_POSITION_NODE_SIZE];
	char wanted[sizeof(path)];

	zkl_position_format_node(session, node);
	snprintf(wanted, sizeof(wanted), "%s%s/%s", zkl_settings.root, ZKL_INSTANCES_DIRECTORY, node);
	if (strcmp(wanted, path) != 0)
	{
		if (path_session == session)
			zkl_client_send(
				&(ZklOp){.verb = ZKL_VERB_DELETE, .path = path, .version = ZKL_ANY_VERSION}, NULL,
				NULL, NULL);
		zkl_publisher_start_over(&publisher);
		strlcpy(path, wanted, sizeof(path));
		path_session = session;
	}
}

/* A primary never changes its timeline, so the history is read once. */
static void
read_fork(ZklPosition *position)
{
	static List *history;
	const TimeLineHistoryEntry *parent;

	if (history == NIL)
		history = readTimeLineHistory(position->timeline);
	parent = list_length(history) > 1 ? lsecond(history) : NULL;
	position->parent_timeline = parent != NULL ? parent->tli : 0;
	position->forked_at = parent != NULL ? parent->end : 0;
}

static void
gather(ZklPosition *position)
{
	position->system = GetSystemIdentifier();
	position->timeline = zkl_current_timeline();
	position->committed = zkl_shared->committed_lsn;
	read_fork(position);
	zkl_settings_instance_name(position->instance);
	zkl_slots_read(position);
}

static ZklOp
make_write(const ZklPosition *position)
{
	static char data[ZKL_POSITION_DATA_SIZE];

	if (position->committed != publisher.sent.committed)
		moved_us = zkl_now_us();
	return (ZklOp){.verb = zkl_publisher_send(&publisher, position),
				   .path = path,
				   .data = data,
				   .data_len = zkl_position_write(position, data),
				   .version = ZKL_ANY_VERSION};
}

static bool
add_op(const ZklCall *call, ZklOp *op)
{
	ZklPosition position;

	if (!zkl_publisher_concerns(zkl_session, call) || !is_publishing())
		return false;
	follow_session_and_root();
	gather(&position);
	if (!zkl_publisher_must_ride(&publisher, &position, zkl_now_us()))
		return false;
	*op = make_write(&position);
	poll_us = 0;
	return true;
}

static void
take_reply(ZklVerb verb, const ZklReply *reply)
{
	int64 now_us = zkl_now_us();
	bool is_refused;

	zkl_publisher_reply(&publisher, verb, reply, now_us);
	poll_us = 0;

	/* A missing directory is no fault: it is made when this instance registers. */
	is_refused = publisher.paused_until_us > now_us && reply->status != ZKL_NO_NODE;
	if (is_refused && !zkl_replication->is_position_refused)
		ereport(WARNING, errmsg(ZKL_POSITION_REFUSED), errhint(ZKL_POSITION_REFUSED_HINT));
	if (is_refused || publisher.is_stored)
		zkl_replication->is_position_refused = is_refused;
}

const ZklRider zkl_publish_rider = {add_op, take_reply};

static void
on_written(const ZklReply *reply, void *verb)
{
	take_reply((ZklVerb) (intptr_t) verb, reply);
}

static int64
poll_gap_us(const ZklPosition *position, int64 now_us)
{
	int64 gap_us = IDLE_POLL_US;

	for (int i = 0; i < position->slot_count; i++)
	{
		const ZklSlotProgress *progress = &position->slots[i];

		if (progress->applied < publisher.sent.committed && progress->sender != 0)
			return zkl_replication_poll_gap_us(now_us - moved_us, ACTIVE_POLL_US);
		if (progress->durable < publisher.sent.committed && now_us < moved_us + 10 * IDLE_POLL_US)
			gap_us = ACTIVE_POLL_US;
	}
	return gap_us;
}

int64
zkl_publish_work(int64 now_us)
{
	ZklPosition position;

	/* Registering makes the directory, whose absence may have been the cause of a refusal. */
	if (seen_peer_changes != zkl_peers.changes)
	{
		seen_peer_changes = zkl_peers.changes;
		publisher.paused_until_us = poll_us = 0;
	}
	if (now_us < poll_us &&
		(path_session == zkl_shared->table->session || !zkl_saved->has_replicas))
		return zkl_saved->has_replicas ? poll_us : ZKL_NEVER;
	poll_us = now_us + IDLE_POLL_US;
	if (!is_publishing())
		return ZKL_NEVER;
	follow_session_and_root();

	/* A commit with synchronous_commit off is sent to nobody until it is flushed. */
	if (publisher.sent.committed > zkl_flushed_lsn())
		XLogFlush(publisher.sent.committed);
	gather(&position);
	if (zkl_publisher_has_news(&publisher, &position, now_us))
	{
		ZklOp op = make_write(&position);

		zkl_client_send_multi(&op, 1, on_written, (void *) (intptr_t) op.verb);
	}
	poll_us = now_us + poll_gap_us(&position, now_us);
	return poll_us;
}

bool
zkl_publish_is_done(void)
{
	return !is_publishing() || (path_session == zkl_shared->table->session &&
								(publisher.is_stored || publisher.paused_until_us > zkl_now_us()));
}

bool
zkl_publish_is_needless(void)
{
	ZklPosition position;

	if (!is_publishing())
		return true;
	gather(&position);
	for (int i = 0; i < position.slot_count; i++)
		if (position.slots[i].applied < position.committed)
			return false;
	return position.standbys_have >= position.committed &&
		   zkl_slots_standbys_have(position.committed);
}

/*
 * check_replication.c
 *	  A holder sees all that earlier conflicting holders committed on its instance's upstreams.
 */
#include <string.h>

#include "checkers.h"
#include "replicas.h"

void
check_note_position_read(const Instance *reader, const char *name)
{
	const Znode *node = tree.newest[POSITIONS];

	while (strcmp(node->name, name) != 0)
		node = node->older;
	EACH_LINK(link)
	{
		if (link->from == node->owner->instance && link->to == reader)
			link->known_since_us = zkl_earlier(link->known_since_us, sim.now_us);
	}
}

/* Had the session expired, with no later one's position in its place, at any time since then? */
static bool
left_gap(const Session *session, int64_t since_zxid)
{
	if (session->alive || session->was_closed)
		return false;
	EACH_ZNODE(node, POSITIONS)
	{
		if (node->owner != NULL && node->owner->instance == session->instance &&
			node->owner->id > session->id &&
			node->created_zxid <= zkl_later(session->ended_zxid, since_zxid))
			return false;
	}
	return true;
}

/* Has the committer's instance vanished, at any time since the new holder's ticket was made? */
static bool
has_vanished(const Session *committer, const Bid *bid)
{
	EACH_ZNODE(node, POSITIONS)
	{
		if (node->owner != NULL && node->owner->instance == committer->instance &&
			node->owner->id > committer->id && left_gap(node->owner, bid->node->created_zxid))
			return true;
	}
	return left_gap(committer, bid->node->created_zxid);
}

/* Of an upstream that has vanished, only what had arrived is due. */
static bool
is_due(const Link *link, const Commit *commit, const Bid *bid)
{
	const Bid *earlier = commit->under[bid->lock];
	int64_t by_us = bid->node->first_grant_us;

	if (earlier == NULL || (link->kind == LINK_SUBSCRIPTION && !commit->is_published) ||
		!ledger_conflict(commit->modes[bid->lock], earlier->permits, bid->mode, bid->permits) ||
		earlier->node->fate == FATE_ROBBED)
		return false;
	if (!has_vanished(earlier->node->owner, bid))
		return true;
	if (!earlier->node->owner->alive)
		by_us = zkl_earlier(by_us, earlier->node->owner->ended_us);
	return commit->received_us[link->to - instances] < by_us && link->known_since_us < by_us;
}

/* A holder that has lost its ticket is check_lost.c's to judge. */
void
check_replication(const Bid *bid)
{
	if (bid->node->fate != FATE_ALIVE)
		return;
	EACH_LINK(link)
	{
		if (!link_feeds(link, bid->backend))
			continue;
		for (const Commit *commit = wals[link->from - instances].newest;
			 commit != NULL && commit->lsn > link->applied; commit = commit->older)
			REQUIRE(!is_due(link, commit, bid), "replication",
					"%s holds lock %d without %s's commit %d", bid->name, bid->lock,
					commit->under[bid->lock]->name, (int) commit->lsn);
	}
}

/* A link connects, sends, applies and reports. No wait needs a flush. */
void
check_gate_is_prompt(const Backend *backend)
{
	int64_t began_us = backend->gate.began_us;

	REQUIRE(!ledger_calm_since(began_us) ||
				sim.now_us <= began_us + 4 * setup.lag_us + 2 * ledger_prompt_us() + GATE_POLL_US,
			"liveness", "%s has waited %d ms for replication", backend->name,
			(int) ((sim.now_us - began_us) / ZKL_MS));
}

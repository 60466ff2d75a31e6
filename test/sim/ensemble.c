/*
 * ensemble.c
 *	  The leader: orders writes, tracks sessions, and is replaced.
 *
 * A write commits the moment that the leader takes it. Each server, the leader too, applies it
 * later; only a standalone one does so at once. The leader hears of a follower's clients from
 * handshakes and from the replies to its pings, never from the writes that are forwarded to it.
 */
#include "checkers.h"
#include "foreign.h"

/* Something under way between the leader and a server. */
typedef struct Packet
{
	Server *server;
	int generation;
	void *load;
} Packet;

Ensemble ensemble;

static bool
is_linked(const Server *server, int generation)
{
	return server->linked && server->generation == generation;
}

static Packet *
pack(Server *server, void *load)
{
	Packet *packet = NEW(Packet);

	*packet = (Packet){server, server->generation, load};
	return packet;
}

static void
apply(void *subject)
{
	const Packet *packet = subject;
	const Transaction *txn = packet->load;

	if (!is_linked(packet->server, packet->generation))
		return;
	packet->server->applied_zxid = txn->zxid;
	for (Connection *each = packet->server->connections; each != NULL; each = each->next)
		connection_apply(each, txn);
}

void
ensemble_commit(Transaction *txn)
{
	check_transaction(txn);
	for (int i = 0; i < setup.servers; i++)
	{
		Server *server = &ensemble.servers[i];
		bool is_origin = txn->origin != NULL && txn->origin->connection->server == server;

		if (!server->linked || (txn->changes == NULL && txn->closes == NULL && !is_origin))
			continue;
		if (setup.servers == 1)
			apply(pack(server, txn));
		else
			sim_at(wire_pass(&server->applying_us, wire_pass(&server->from_leader_us, sim.now_us)),
				   &server->process, apply, pack(server, txn));
	}
	if (txn->changes != NULL)
		foreign_look();
}

void
ensemble_end_session(Session *session, Fate fate)
{
	Transaction *txn;

	if (!session->alive)
		return;
	TRACE("zk: session %x ends", (unsigned) session->id);
	session->alive = false;
	txn = tree_begin();
	txn->closes = session;
	session->ended_zxid = txn->zxid;
	session->ended_us = sim.now_us;
	for (int lock = 0; lock <= POSITIONS; lock++)
	{
		EACH_ZNODE(node, lock)
		{
			if (node->owner == session && node->fate == FATE_ALIVE)
				tree_delete(txn, node, fate);
		}
	}
	ensemble_commit(txn);
}

/* A new leader restarts the timer. */
static void
expire(void *subject)
{
	Session *session = subject;

	if (ensemble.leader == NULL)
		return;
	if (ensemble.leader->process.paused_until_us > sim.now_us)
		timer_set(&session->expiry, ensemble.leader->process.paused_until_us);
	else
		ensemble_end_session(session, FATE_EXPIRED);
}

static void
refresh(Session *session)
{
	int64_t phase_us = ensemble.tick_phase_us;
	int64_t at_us = sim.now_us + setup.timeout_us;

	if (!setup.exact_expiry)
		at_us = zkl_round_up(at_us + phase_us, setup.tick_time_us) - phase_us;
	if (session->alive)
		timer_set(&session->expiry, at_us);
}

void
ensemble_touch(Server *server, Session *session)
{
	Touch *touch;

	if (server == ensemble.leader)
	{
		refresh(session);
		return;
	}
	for (touch = server->touched; touch != NULL; touch = touch->next)
	{
		if (touch->session == session)
			return;
	}
	touch = NEW(Touch);
	*touch = (Touch){server->touched, session};
	server->touched = touch;
}

static void
take_ping_reply(void *subject)
{
	const Packet *packet = subject;

	if (!is_linked(packet->server, packet->generation))
		return;
	for (const Touch *touch = packet->load; touch != NULL; touch = touch->next)
		refresh(touch->session);
}

static void
reply_to_ping(void *subject)
{
	Packet *packet = subject;
	Server *server = packet->server;

	if (!is_linked(server, packet->generation) || server->touched == NULL)
		return;
	packet->load = server->touched;
	server->touched = NULL;
	sim_at(wire_pass(&server->to_leader_us, sim.now_us), &ensemble.leader->process, take_ping_reply,
		   packet);
}

static void
ping(void *subject)
{
	const Packet *term = subject;

	if (!is_linked(term->server, term->generation))
		return;
	for (int i = 0; i < setup.servers; i++)
	{
		Server *server = &ensemble.servers[i];

		if (server != ensemble.leader && server->linked)
			sim_at(wire_pass(&server->from_leader_us, sim.now_us), &server->process, reply_to_ping,
				   pack(server, NULL));
	}
	sim_at(sim.now_us + setup.tick_time_us / 2, &term->server->process, ping, subject);
}

static void
finish_handshake(void *subject)
{
	Connection *connection = subject;

	if (is_linked(connection->server, connection->generation))
		connection_reply_to_handshake(connection);
}

static void
validate(void *subject)
{
	Connection *connection = subject;
	Server *server = connection->server;
	Session *session = connection->session;

	if (!is_linked(server, connection->generation))
		return;
	if (session == NULL)
	{
		session = NEW(Session);
		session->older = ensemble.sessions;
		session->id = session->older != NULL ? session->older->id + 1 : 0xa;
		session->instance = connection->instance;
		session->alive = true;
		timer_init(&session->expiry, NULL, expire, session);
		ensemble.sessions = session;
	}
	connection->session = session->alive ? session : NULL;
	ledger.session_moved_back |= connection->opened_us < session->attempt_us;
	session->attempt_us = zkl_later(session->attempt_us, connection->opened_us);
	session->server = server;
	refresh(session);
	sim_at(wire_pass(&server->from_leader_us, sim.now_us), &server->process, finish_handshake,
		   connection);
}

void
ensemble_handshake(Connection *connection)
{
	Server *server = connection->server;

	connection->generation = server->generation;
	if (server->linked)
		sim_at(wire_pass(&server->to_leader_us, sim.now_us), &ensemble.leader->process, validate,
			   connection);
}

static void
decide(void *subject)
{
	Message *message = subject;
	Connection *connection = message->connection;
	Session *session = connection->session;
	Transaction *txn;

	if (!is_linked(connection->server, message->generation))
		return;
	if (!session->alive || session->server != connection->server)
	{
		connection_close(connection);
		return;
	}
	txn = tree_begin();
	txn->origin = message;
	message->zxid = txn->zxid - tree.wiped_zxid;
	message->reply.status =
		tree_multi(txn, session, message->ops, message->op_count, &message->reply.failed_op);
	ensemble_commit(txn);
}

void
ensemble_propose(Message *message)
{
	Server *server = message->connection->server;

	message->generation = server->generation;
	if (server->linked)
		sim_at(wire_pass(&server->proposing_us, wire_pass(&server->to_leader_us, sim.now_us)),
			   &ensemble.leader->process, decide, message);
}

static void
leave(void *subject)
{
	Server *server = subject;

	server->serving = false;
	server->touched = NULL;
	while (server->connections != NULL)
		connection_close(server->connections);
}

static void
join(void *subject)
{
	Server *server = subject;

	if (ensemble.leader == NULL)
	{
		timer_set(&server->join, ensemble.election.due_us + 1);
		return;
	}
	leave(server);
	timer_set(&server->leave, ZKL_NEVER);
	timer_set(&server->join, ZKL_NEVER);
	server->serving = server->linked = true;
	server->applied_zxid = tree.zxid;
}

static void
elect(void *unused)
{
	Server *leader = &ensemble.servers[sim_between(0, setup.servers - 1)];

	TRACE("zk: server %d leads", leader->index);
	ensemble.leader = leader;
	join(leader);
	for (Session *session = ensemble.sessions; session != NULL; session = session->older)
		refresh(session);
	if (setup.servers > 1)
		sim_at(sim.now_us + sim_between(0, setup.tick_time_us / 2), &leader->process, ping,
			   pack(leader, NULL));
}

void
ensemble_cut_off(Server *server, int64_t notices_us, int64_t returns_us)
{
	server->linked = false;
	server->generation++;
	timer_hasten(&server->leave, notices_us);
	timer_set(&server->join, zkl_later(notices_us, returns_us));
	if (notices_us <= sim.now_us)
		leave(server);
}

void
ensemble_lose_leader(int64_t noticed_by_us, int64_t elected_us)
{
	ensemble.leader = NULL;
	timer_set(&ensemble.election, elected_us);
	for (int i = 0; i < setup.servers; i++)
		ensemble_cut_off(&ensemble.servers[i], sim_between(sim.now_us, noticed_by_us), elected_us);
}

void
ensemble_reset(void)
{
	ensemble = (Ensemble){.tick_phase_us = sim_between(0, setup.tick_time_us)};
	timer_init(&ensemble.election, NULL, elect, NULL);
	for (int i = 0; i < setup.servers; i++)
	{
		Server *server = &ensemble.servers[i];

		server->index = i;
		timer_init(&server->leave, &server->process, leave, server);
		timer_init(&server->join, &server->process, join, server);
	}
	elect(NULL);
	for (int i = 0; i < setup.servers; i++)
		join(&ensemble.servers[i]);
}

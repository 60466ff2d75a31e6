/*
 * tickets.pml
 *	  The ticket protocol of src/core on three instances and one lock, for spin.
 *
 * -DR0=A+EXCLUSIVE -DR1=B+SHARED+TRY ... names the requests. Each is a backend of its own and may
 * come at any moment, so one set of requests covers all their orders. An instance may lag behind
 * ZooKeeper by any number of writes, and an idle ticket may be evicted, or its linger end, at any
 * moment. -DBREAK=RULE_FIRM, say, turns off one rule. The assertions:
 *
 *	one_holder			no grant while a conflicting request holds.
 *	false_has_witness	during a refused try, a conflicting request held or awaited the lock. An
 *						undecided try does not count, nor does a request whose unlock has returned.
 *						So a try after a returned unlock succeeds, as does one of several tries.
 *	deadlock_is_real	likewise for an upgrade that is told of a deadlock.
 *	no_overtaking		no request joins a ticket once its instance has heard of a conflicting node
 *						behind that.
 *	no_hang				when only backends can act, no try or release is pending, and each waiter
 *						has somebody to wait for; and every request comes to an end. An idle kept
 *						ticket may stay for ever: nobody must need its linger to end.
 *	nothing_left		at those times, a ticket or node without a request is kept, soft and open,
 *						and an instance with no ticket watches no node.
 *	kept_stays			short of eviction, a soft kept ticket goes only once another instance has
 *						asked in a conflicting mode, or its own may have needed a further ticket.
 *
 * Abstracted away, and left to the simulator: all faults (disconnects, lost replies, expiry, the
 * lease, silence, failed multis, deletion by hand); foreign clients; semaphores; tokens;
 * zklock.fair = off; the directory's life, and with it unlisted tickets; the sequence limit;
 * batches that span locks; deferred tries; how a name earns credit, and which ticket is evicted;
 * the late child watch of a sealed ticket; heartbeats; a standalone server's shortcut for reads.
 * The wait for a delete has no deadline. SLOW, FIRST and LATE_WORKER below bound the timings.
 *
 * The model is a transcription: when the protocol changes in C, change the model with it.
 */

/* A request is the sum of an instance, a mode and any of the rest. */
#define A 1
#define B 2
#define C 3
#define EXCLUSIVE 0
#define SHARED 4
#define TRY 8
#define TIMED 16	 /* may stop waiting, and is a try from then on */
#define CANCEL 32	 /* may be cancelled */
#define DOWNGRADE 64 /* before it releases */
#define UPGRADE 128	 /* of the request before it, by the same backend */
#define SLOW 256	 /* its ticket's firm timer may fire at any moment, not only in a lull */
#define FIRST 512	 /* of request 0: the others come once it has been granted */
#define KEPT 1024	 /* its ticket is kept from the start; any other is kept once it is reused */
#define MAYBE_KEPT 2048 /* either, as chosen when the ticket's create gets its reply */

#ifndef R2
#define R2 0
#endif
#ifndef R3
#define R3 0
#endif
#ifndef R4
#define R4 0
#endif

/* 0 stands for zklock.linger = 0. */
#ifndef LINGER
#define LINGER 1
#endif

/* 0 stands for a linger of at most 5 ms, with which no ticket is kept. */
#ifndef KEEP
#define KEEP LINGER
#endif

/* With 0 the worker plans after every event. With 1 it may be late, which costs many states. */
#ifndef LATE_WORKER
#define LATE_WORKER 0
#endif

#define RULE_FIRM 1					/* a soft ticket refuses no try */
#define RULE_FIRM_DEADLOCK 2		/* nor does it prove a deadlock */
#define RULE_WRITE_BEFORE_REFUSAL 3 /* a witness is read after a write */
#define RULE_AWAIT_DELETE 4			/* whoever empties a firm ticket waits for its delete */
#define RULE_AWAIT_DOWNGRADE 5		/* and whoever downgrades one, for its write */
#define RULE_SEAL 6					/* a node behind an exclusive ticket seals it */
#define RULE_DOWNGRADE 7			/* "shared" is written once no exclusive request is left */
#define RULE_UPGRADE 8				/* an upgrade passes only a ticket that it has to itself */
#define RULE_DEADLOCK 9				/* an upgrade looks for exclusive waiters behind its hold */
#define RULE_WATCH 10				/* a sealed ticket watches its blocker */
#define RULE_UNWATCH 11				/* a ticket takes its watch with it */
#define RULE_PROBE_WRITE 12			/* a try sends the write that its read must follow */
#define RULE_MIX 13					/* a waiter and an undecided try share no ticket */
#define RULE_YIELD 14				/* a kept ticket goes for a rival */
#define RULE_SEALED_TURNS_FIRM 15	/* and once sealed, turns firm by time */
#define RULE_FIRM_GOES 16			/* and once firm, does not linger */
#define RULE_IDLE_WATCH 17			/* an idle ticket renews the child watch */
#define RULE_EVICT_IDLE 18			/* only an idle ticket is evicted */
#define RULE_SEAL_SHARED 19			/* an exclusive node behind a shared ticket seals it */
#define RULE_STAY_OPEN 20			/* a shared node does not */
#define RULE_AWAIT_LISTING 21		/* an idle, kept, shared ticket waits to see who has come */
#define RULE_COVER 22				/* an exclusive ticket takes shared requests only while open */
#define RULE_SERVE 23				/* and its exclusive requests wait for their holds */
#define RULE_SHARE_IF_FOLLOWED 24	/* and it downgrades itself once it is sealed */

#ifndef BREAK
#define BREAK 0
#endif
#define OBEYS(rule) (broken != RULE_##rule)

#include "state.pml"

inline send(call, ticket, node)
{
	calls[me]!call, ticket, node
}

inline note_users()
{
	users = users | holding | (waiting & ~tries);
	exclusive_users = exclusive_users | (users & exclusives)
}

#include "lock.pml"
#include "session.pml"
#include "zookeeper.pml"

/* A backend returns as soon as it may, which leaves others the least excuse for a refusal. */
inline return_from_calls()
{
	EACH(rq, waiting)
		WHEN((IN(rq, tries) -> RIVAL_USERS(rq) : SCRIPTED(rq, UPGRADE) && DEADLOCKING_USERS(rq)))
			ADD(rq, witnessed)
		END
	NEXT;
	users = users & (waiting | holding | unconfirmed);
	exclusive_users = exclusive_users & (exclusives | unconfirmed);
	witnessed = witnessed & waiting;
	try_unsent = try_unsent & tries;
	try_sent = try_sent & tries
}

inline review_instance()
{
	at = 0;
	for (tk_at : 0 .. REQUESTS - 1)
	{
		tk = I.order[tk_at];
		I.order[tk_at] = NONE;
		WHEN(tk != NONE && (T.state != FREE || IN(tk, waiting | holding)))
			I.order[at] = tk;
			at++
		END
	}
	timers = timers & ~requests_of[me];
	idle = idle & ~requests_of[me];
	EACH_TICKET
		WHEN(!T.dead && (T.requests == 0 -> !T.kept : HAS_FIRM_TIMER)) ADD(tk, timers) END;
		WHEN(!T.dead && (T.requests & (OBEYS(EVICT_IDLE) -> 255 : waiting)) == 0) ADD(tk, idle) END
	NEXT;
	WHEN(((unasked | waiting) & requests_of[me]) == 0) I.witness = NONE END
}

inline check_when_quiet()
{
	lull = true;
	EACH(me, BIT(INSTANCES) - 1)
		lull = lull && len(calls[me]) == 0 && !I.has_news && !I.due
	NEXT;
	WHEN(lull && timers == 0)
		PROMISE(no_hang, tries == 0 && unconfirmed == 0);
		EACH(rq, waiting)
			PROMISE(no_hang, (IS_SHARED(rq) -> exclusives : holding & ~OWN_HOLD(rq)) != 0)
		NEXT;
		EACH(me, BIT(INSTANCES) - 1)
			EACH(tk, requests_of[me])
				PROMISE(nothing_left, T.requests != 0 ||
									  (T.state == FREE -> !IN(tk, NEWEST.nodes)
														: T.kept && !T.firm && IS_OPEN(tk)))
			NEXT;
			PROMISE(nothing_left, I.order[0] != NONE || I.node_watches == 0)
		NEXT
	END
}

#define N _pid
#define IS_BUSY(set) (((unasked | waiting | unconfirmed) & (set)) != 0)
#define OWN_UPGRADE (SCRIPTED(N + 1, UPGRADE) -> BIT(N + 1) : 0)
#define AT_EASE (IN(N, holding & ~unconfirmed) && (OWN_HOLD(N) & (holding | unconfirmed)) == 0)
#define WILL_DOWNGRADE (SCRIPTED(N, DOWNGRADE) && IN(N, exclusives))
#define MAY_ASK \
	(IN(N, unasked) && (OWN_HOLD(N) & ~(holding & ~exclusives & ~unconfirmed)) == 0 && \
	 (N == 0 || !SCRIPTED(0, FIRST) || !IS_BUSY(BIT(0)) || IN(0, unconfirmed)))

/* A hold whose ticket may have been evicted is never released: it would have none to leave. */
#define MAY_RELEASE \
	((AT_EASE && !WILL_DOWNGRADE && !IS_BUSY(OWN_UPGRADE) && OBEYS(EVICT_IDLE)) || \
	 (IN(N, waiting) && SCRIPTED(N, CANCEL)))
#define W instances[N]
#define WRITE_HAS_REPLY (WRITE_IS_NEXT(N) && W.committed && !W.has_news)
#define IS_UNDECIDED(n) \
	(HOME(n) == N + 1 && SCRIPTED(n, MAYBE_KEPT) && tickets[n].state == CREATING)
#define HAS_CHOICE \
	(IS_UNDECIDED(0) || IS_UNDECIDED(1) || IS_UNDECIDED(2) || IS_UNDECIDED(3) || IS_UNDECIDED(4))
#define HAS_READ_NEXT (len(calls[N]) > 0 && !WRITE_IS_NEXT(N))

inline define_request(n)
{
	WHEN(script[n] != 0)
		ADD(n, unasked);
		ADD(n, all_requests);
		ADD(n, requests_of[HOME(n) - 1]);
		WHEN(SCRIPTED(n, SHARED)) ADD(n, named_shared) END;
		WHEN(SCRIPTED(n, TRY + UPGRADE)) ADD(n, named_probing) END;
		WHEN(SCRIPTED(n, TIMED + DOWNGRADE)) ADD(n, named_changing) END
	END
}

/* Process N acts for request N, for its ticket's timers, and for instance N if there is one. */
active [REQUESTS - 1] proctype actor()
{
end:
	do
	:: atomic
		{
			if
			:: d_step { MAY_ASK -> me = HOME(N) - 1; ask(N); note_users() }
			:: d_step { MAY_RELEASE -> me = HOME(N) - 1; release(N) }
			:: d_step { AT_EASE && WILL_DOWNGRADE -> me = HOME(N) - 1; downgrade(N) }
			:: d_step
				{
					IN(N, waiting & ~tries) && SCRIPTED(N, TIMED) ->
					me = HOME(N) - 1;
					stop_waiting(N)
				}
			:: d_step { IN(N, idle) -> me = HOME(N) - 1; tk = N; kill_ticket() }
			:: d_step
				{
					IN(N, timers & ~idle) && (SCRIPTED(N, SLOW) || lull) ->
					me = HOME(N) - 1;
					tickets[N].firm = true;
					I.due = true
				}
			:: d_step { N < INSTANCES && W.writing && !W.committed -> me = N; commit() }
			:: d_step { N < INSTANCES && W.has_news -> me = N; notify() }
			:: N < INSTANCES && WRITE_HAS_REPLY ->
				if
				:: has_credit = false
				:: HAS_CHOICE -> has_credit = true
				fi;
				d_step { me = N; reply_to_write() }
			:: N < INSTANCES && HAS_READ_NEXT ->
				/* The server may catch up before it reads. */
				do
				:: d_step { me = N; reply_to_read() }; goto stepped
				:: d_step { W.cursor < HORIZON(N) && !FIRES(N, W.cursor) -> W.cursor++ }
				od
#if LATE_WORKER
			:: d_step { N < INSTANCES && W.due && !W.writing -> me = N; plans = true }
#endif
			fi;
stepped:	skip;
			d_step { advance_and_plan(); plans = false };
			d_step { return_from_calls(); review_instance(); forget_history(); check_when_quiet() }
		}
	od
}

init
{
	d_step
	{
#ifdef R0
		script[0] = R0; script[1] = R1; script[2] = R2; script[3] = R3; script[4] = R4;
		broken = BREAK;
#else
		/* The same as numbers in the environment, so that one verifier serves many searches. */
		c_code
		{
			sscanf(getenv("REQUESTS"), "%hd %hd %hd %hd %hd",
				   &script[0], &script[1], &script[2], &script[3], &script[4]);
			broken = atoi(getenv("BREAK"));
		};
#endif
		for (rq : 0 .. REQUESTS - 1) { define_request(rq) }
		skip
	}
	timeout;
	PROMISE(no_hang, (unasked | waiting | holding) == 0)
}

/*
 * core.pml
 *	  Follows src/core function by function, for instance "me".
 */

/* lock/ticket.c */

#define FLAGS \
	((T.firm -> FLAG_FIRM : 0) | \
	 (T.downgraded && ((T.requests & exclusives) == 0 || !OBEYS(DOWNGRADE)) -> FLAG_SHARED : 0))
#define SUITS(t, n) \
	(!tickets[t].dead && !SCRIPTED(t, UPGRADE) && !tickets[t].downgraded && \
	 !tickets[t].passed_over && IS_SHARED(t) == IS_SHARED(n))
#define MIXES_WITH(t, is_try) \
	(!OBEYS(MIX) || (is_try -> (tickets[t].requests & ~tries) == 0 && !tickets[t].firm \
							 : (tickets[t].requests & tries) == 0))
#define IS_OPEN(t) (!tickets[t].sealed && tickets[t].placed && I.watched)
#define LINGERS \
	(LINGER && T.has_served && !T.firm && SUITS(tk, tk) && !T.sealed && \
	 (I.watched || I.listings > 0))
#define MAY_TURN_FIRM (!T.firm && T.state == QUEUED && (T.requests & ~tries) != 0)

#define RIVAL_USERS(n) ((IS_SHARED(n) -> exclusive_users : users) & ~BIT(n) & ~OWN_HOLD(n))
#define DEADLOCKING_USERS(n) (exclusive_users & ~BIT(n) & ~OWN_HOLD(n))

/* Adds tries to a ticket's counts. */
inline note_tries(t, set)
{
	WHEN((set & tries) != 0)
		if
		:: (set & try_unsent) != 0 -> tickets[t].probe_write = UNSENT
		:: (set & try_sent) != 0 && tickets[t].probe_write == REPLIED ->
			tickets[t].probe_write = SENT
		:: else
		fi;
		tickets[t].blocker_current = false
	END
}

inline join(t, set)
{
	WHEN(tickets[t].state != NEW)
		EACH(nd, VIEW.nodes & ~requests_of[me])
			PROMISE(no_overtaking, !IN(t, ahead_of[nd]))
		NEXT
	END;
	tickets[t].requests = tickets[t].requests | set;
	note_tries(t, set)
}

inline grant()
{
	PROMISE(one_holder, (holding & ~OWN_HOLD(rq) & (IS_SHARED(rq) -> exclusives : holding)) == 0);
	DROP(rq, waiting);
	DROP(rq, tries);
	ADD(rq, holding);
	T.has_served = true
}

inline claim(slot)
{
	PROMISE(core_check, slot == NONE);
	slot = rq;
	ADD(rq, unconfirmed)
}

inline confirm(slot)
{
	DROP(slot, unconfirmed);
	slot = NONE
}

inline announce_downgrade()
{
	WHEN(T.firm && OBEYS(AWAIT_DOWNGRADE)) claim(T.awaits_downgrade) END;
	I.due = true
}

inline kill_ticket()
{
	T.dead = true;
	T.sealed = true;
	WHEN(T.state != NEW) I.due = true END;
	at = 0;
	do
	:: I.order[at] == tk -> break
	:: else -> at++
	od;
	do
	:: I.order[at + 1] == NONE -> break
	:: else -> at++; WHEN(tickets[I.order[at]].state != FREE) I.due = true END
	od;
	skip
}

inline leave()
{
	DROP(rq, T.requests);
	if
	:: T.requests == 0 ->
		WHEN((T.firm -> OBEYS(AWAIT_DELETE) : !LINGER) && T.state == QUEUED)
			claim(T.awaits_delete)
		END;
		WHEN(!LINGERS) kill_ticket() END
	:: else ->
		WHEN(T.downgraded && IN(rq, exclusives) && (T.requests & exclusives) == 0)
			announce_downgrade()
		END
	fi;
	DROP(rq, waiting);
	DROP(rq, holding);
	DROP(rq, tries);
	DROP(rq, exclusives)
}

inline refuse_try()
{
	PROMISE(false_has_witness, IN(rq, witnessed) || RIVAL_USERS(rq) != 0);
	leave()
}

inline refuse_upgrade()
{
	PROMISE(deadlock_is_real, IN(rq, witnessed) || DEADLOCKING_USERS(rq) != 0);
	leave()
}

inline forget_blocker()
{
	T.blocker = NONE;
	T.blocker_deadlocks = false;
	T.blocker_watched = false;
	T.blocker_reading = false;
	T.blocker_current = false
}

inline free_ticket()
{
	confirm(T.awaits_downgrade);
	confirm(T.awaits_delete);
	forget_blocker();
	T.requests = 0; T.state = FREE; T.probe_write = REPLIED; T.written_flags = 0; T.writing = 0;
	T.remote_ahead = 0; T.sole_rival = 0;
	T.placed = 0; T.has_served = 0; T.sealed = 0; T.probed = 0; T.firm = 0;
	T.downgraded = 0; T.passed_over = 0; T.dead = 0; T.deleting = 0
}

/* lock/request.c */

inline find_ticket_of(n)
{
	tk = 0;
	do
	:: IN(n, T.requests) -> break
	:: else -> tk++
	od;
	skip
}

inline become_try(n)
{
	ADD(n, tries);
	ADD(n, try_unsent);
	DROP(n, witnessed);
	I.due = true
}

#define DECIDES_AT_ONCE(t) \
	(IS_SHARED(t) -> tickets[t].has_served : (tickets[t].requests & ~tries) != 0)
#define MAY_JOIN(t, n) \
	(SUITS(t, n) && (tickets[t].state == NEW || IS_OPEN(t)) && \
	 (MIXES_WITH(t, SCRIPTED(n, TRY)) || (SCRIPTED(n, TRY) && DECIDES_AT_ONCE(t))))

inline ask(n)
{
	prior = NONE;
	EACH_TICKET
		prior = tk
	NEXT;
	I.order[tk_at] = n;
	DROP(n, unasked);
	ADD(n, waiting);
	WHEN(!IS_SHARED(n)) ADD(n, exclusives) END;
	WHEN(SCRIPTED(n, TRY)) become_try(n) END;
	WHEN(SCRIPTED(n, UPGRADE))
		find_ticket_of(n - 1);
		T.passed_over = true;
		T.sealed = true
	END;
	WHEN(SCRIPTED(n, UPGRADE) || prior == NONE || !MAY_JOIN(prior, n))
		prior = n;
		tickets[n].state = NEW
	END;
	join(prior, BIT(n));
	WHEN(tickets[prior].state == NEW) I.due = true END
}

inline stop_waiting(n)
{
	become_try(n);
	find_ticket_of(n);
	note_tries(tk, BIT(n))
}

inline downgrade(n)
{
	rq = n;
	find_ticket_of(n);
	DROP(n, exclusives);
	T.downgraded = true;
	T.sealed = true;
	WHEN((T.requests & exclusives) == 0) announce_downgrade() END
}

inline release(n)
{
	rq = n;
	find_ticket_of(n);
	leave()
}

/* lock/queue.c. "prior" is the ticket before tk. */

#define IS_PARKED \
	(T.state == NEW && !T.dead && !SCRIPTED(tk, UPGRADE) && prior != NONE && \
	 tickets[prior].state != NEW && !tickets[prior].sealed && SUITS(prior, tk) && \
	 ((T.requests & tries) == 0 || MIXES_WITH(prior, true)) && \
	 ((T.requests & ~tries) == 0 || MIXES_WITH(prior, false)))
#define PASSES_OWN_HOLD \
	(SCRIPTED(tk, UPGRADE) && seen_tickets == 1 && \
	 (tickets[nearest].requests & OWN_HOLD(tk)) != 0 && \
	 (tickets[nearest].requests == OWN_HOLD(tk) || !OBEYS(UPGRADE)))
#define IS_AT_HEAD \
	(T.placed && !T.remote_ahead && \
	 (IS_SHARED(tk) -> all_shared : seen_tickets == 0 || PASSES_OWN_HOLD))
#define IS_REFUTED ((seen & (IS_SHARED(tk) -> exclusives : ~OWN_HOLD(tk))) != 0)

inline tidy()
{
	prior = NONE;
	EACH_TICKET
		if
		:: IS_PARKED && IS_OPEN(prior) ->
			join(prior, T.requests);
			free_ticket()
		:: else ->
			WHEN(!T.dead && T.requests == 0 && !LINGERS) kill_ticket() END;
			prior = tk
		fi
	NEXT
}

inline advance()
{
	tidy();
	seen = 0;
	seen_tickets = 0;
	all_shared = true;
	EACH_TICKET
		WHEN(!T.dead && IS_AT_HEAD)
			EACH_REQUEST(T.requests & waiting)
				WHEN(IS_SHARED(tk) || (T.requests & holding) == 0) grant(); note_users() END
			NEXT
		END;
		WHEN(SCRIPTED(tk, UPGRADE) && IN(tk, waiting & ~tries) && (seen & exclusives) != 0)
			rq = tk;
			refuse_upgrade()
		END;
		EACH_REQUEST(T.requests)
			if
			:: !IN(rq, tries) -> ADD(rq, seen)
			:: else -> WHEN(IS_REFUTED) refuse_try() END
			fi
		NEXT;
		WHEN(MAY_TURN_FIRM && T.probed) T.firm = true; I.due = true END;
		if
		:: !T.dead ->
			all_shared = all_shared && (IS_SHARED(tk) || (FLAGS & FLAG_SHARED) != 0);
			nearest = tk;
			seen_tickets++
		:: else -> WHEN(T.state == NEW) free_ticket() END
		fi
	NEXT
}

/* session/blocker.c */

#define IS_BLOCKED (T.blocker != NONE && T.remote_ahead && (T.requests & waiting) != 0)
#define HAS_TRIES ((T.requests & tries) != 0)
#define IS_PROBING (IS_BLOCKED && (HAS_TRIES || T.blocker_deadlocks))
#define NEEDS_READ \
	(IS_BLOCKED && !T.blocker_reading && !I.needs_listing && \
	 (IS_PROBING -> !T.blocker_watched || (HAS_TRIES && !T.blocker_current) \
				  : !T.blocker_watched && \
					(((T.sealed || T.sole_rival) && OBEYS(WATCH)) || IS_SHARED(tk))))
#define MAY_PASS(node) (IS_SHARED(tk) && (IS_SHARED(node) || IN(node, VIEW.shared)))
#define NEEDS_WRITE(t) \
	(tickets[t].probe_write == UNSENT && OBEYS(WRITE_BEFORE_REFUSAL) && OBEYS(PROBE_WRITE))

inline refuse(deadlocks)
{
	EACH_REQUEST(T.requests & waiting)
		if
		:: IN(rq, tries) ->
			WHEN(!IN(rq, try_unsent | try_sent) || !OBEYS(WRITE_BEFORE_REFUSAL)) refuse_try() END
		:: else -> WHEN(deadlocks) refuse_upgrade() END
		fi
	NEXT
}

inline unwatch_unless_shared(node)
{
	found = false;
	EACH(other, requests_of[me])
		found = found || (tickets[other].blocker == node &&
						  (tickets[other].blocker_watched || tickets[other].blocker_reading))
	NEXT;
	WHEN(!found && OBEYS(UNWATCH)) send(UNWATCH_NODE, 0, node) END
}

inline blocker_reply()
{
	WHEN(IN(nd, VIEW.nodes)) ADD(nd, I.node_watches) END;
	if
	:: T.blocker != nd -> WHEN(IN(nd, VIEW.nodes)) unwatch_unless_shared(nd) END
	:: T.blocker == nd && !IN(nd, VIEW.nodes) ->
		T.blocker_reading = false;
		I.needs_listing = true
	:: else ->
		T.blocker_reading = false;
		T.blocker_watched = true;
		T.blocker_current = T.probe_write == REPLIED || !OBEYS(WRITE_BEFORE_REFUSAL);
		if
		:: MAY_PASS(nd) -> T.remote_ahead = false
		:: else ->
			WHEN(IS_PROBING && (IN(nd, VIEW.firm) || !(T.blocker_deadlocks -> OBEYS(FIRM_DEADLOCK)
																			: OBEYS(FIRM))))
				WHEN(!T.blocker_deadlocks) I.witness = nd; I.witness_reading = false END;
				refuse(T.blocker_deadlocks)
			END
		fi
	fi
}

inline find_witness_tries()
{
	try_ticket = NONE;
	found = false;
	EACH_TICKET
		WHEN(!T.dead && !found)
			found = true;
			WHEN(I.witness != NONE && T.state == NEW && (T.requests & ~tries) == 0)
				try_ticket = tk
			END
		END
	NEXT
}

/* "nd" is the node that was read. */
inline witness_reply()
{
	find_witness_tries();
	tk = try_ticket;
	I.witness_reading = false;
	if
	:: !IN(nd, VIEW.nodes) || (tk != NONE && MAY_PASS(nd)) -> I.witness = NONE
	:: else -> WHEN(tk != NONE) refuse(false) END
	fi
}

/* session/listing.c */

inline place_lock()
{
	rivals = ahead_of[tk] & VIEW.nodes & ~requests_of[me] & (IS_SHARED(tk) -> ~named_shared : 255);
	T.sole_rival = rivals != 0 && (rivals & (rivals - 1)) == 0;
	found = 0;
	WHEN(SCRIPTED(tk, UPGRADE) && OBEYS(DEADLOCK))
		EACH(other, requests_of[me])
			WHEN((tickets[other].requests & OWN_HOLD(tk)) != 0)
				EACH(nd, rivals & ~named_shared)
					WHEN(IN(other, ahead_of[nd])) ADD(nd, found) END
				NEXT
			END
		NEXT
	END;
	WHEN(found != 0) rivals = found END;
	nearest = NONE;
	EACH(nd, rivals)
		WHEN((rivals & ~ahead_of[nd]) == BIT(nd)) nearest = nd END
	NEXT;
	T.remote_ahead = nearest != NONE;
	WHEN(T.blocker != nearest)
		forget_blocker();
		T.blocker = nearest;
		T.blocker_deadlocks = found != 0
	END
}

inline listed(watch)
{
	I.listings--;
	I.needs_listing = false;
	I.watched = I.watched || watch;
	EACH_TICKET
		PROMISE(core_check, IN(tk, VIEW.nodes) == (T.state == QUEUED));
		WHEN(T.state == QUEUED)
			EACH(nd, VIEW.nodes & ~requests_of[me])
				WHEN(IN(tk, ahead_of[nd]))
					T.sealed = T.sealed || OBEYS(SEAL);
					T.probed = T.probed || IN(nd, named_probing)
				END
			NEXT;
			WHEN(!(T.placed && !T.remote_ahead) && (T.requests & waiting) != 0) place_lock() END;
			T.placed = true
		END
	NEXT
}

/* session/reply.c and session/session.c */

inline multi_reply()
{
	I.writing = false;
	try_sent = try_sent & ~requests_of[me];
	EACH_TICKET
		WHEN(T.probe_write == SENT) T.probe_write = REPLIED END;
		if
		:: T.state == CREATING -> T.state = QUEUED; I.needs_listing = true; I.due = true
		:: T.deleting ->
			WHEN(T.blocker_watched)
				T.blocker_watched = false;
				unwatch_unless_shared(T.blocker)
			END;
			free_ticket();
			I.due = true
		:: T.writing != 0 ->
			T.written_flags = T.writing;
			T.writing = 0;
			WHEN((T.written_flags & FLAG_SHARED) != 0) confirm(T.awaits_downgrade) END;
			I.due = true
		:: else
		fi
	NEXT
}

inline node_event(deleted)
{
	WHEN(deleted && I.witness == nd) I.witness = NONE END;
	EACH_TICKET
		WHEN(T.blocker == nd)
			T.blocker_watched = false;
			if
			:: deleted && T.remote_ahead && T.sole_rival && I.watched ->
				forget_blocker();
				T.remote_ahead = false;
				T.sole_rival = false;
				T.sealed = true
			:: else ->
				WHEN(deleted && !T.dead && (T.requests & waiting) != 0) I.needs_listing = true END
			fi
		END
	NEXT;
	I.due = true
}

/* session/plan.c */

inline find_wants_watch()
{
	wants_watch = false;
	prior = NONE;
	EACH_TICKET
		wants_watch = wants_watch ||
					  (T.state == NEW -> IS_PARKED && tickets[prior].state == QUEUED : !T.sealed);
		prior = tk
	NEXT
}

inline plan_creates()
{
	find_witness_tries();
	needs_write = try_ticket != NONE && !I.witness_reading && NEEDS_WRITE(try_ticket);
	staged = false;
	found = try_ticket != NONE;
	prior = NONE;
	EACH_TICKET
		WHEN(T.state == NEW && !found)
			if
			:: !staged && IS_PARKED -> found = true
			:: else ->
				WHEN(prior != NONE) tickets[prior].sealed = true END;
				T.state = CREATING;
				staged = true
			fi
		END;
		prior = tk
	NEXT;
	must_list = staged
}

inline plan_writes()
{
	changes = false;
	EACH_TICKET
		if
		:: T.state == QUEUED && T.dead -> T.deleting = true; staged = true; changes = true
		:: T.state == QUEUED && !T.dead && FLAGS != T.written_flags ->
			T.writing = FLAGS;
			staged = true
		:: else
		fi;
		needs_write = needs_write || (HAS_TRIES && T.remote_ahead && NEEDS_WRITE(tk))
	NEXT;
	find_wants_watch();
	must_list = must_list || (changes && wants_watch);
	WHEN(staged || needs_write)
		send(MULTI, 0, 0);
		I.writing = true;
		try_sent = try_sent | (try_unsent & requests_of[me]);
		try_unsent = try_unsent & ~requests_of[me];
		EACH_TICKET
			WHEN(T.probe_write == UNSENT) T.probe_write = SENT END
		NEXT
	END
}

inline plan_reads()
{
	WHEN(must_list || ((I.needs_listing || (wants_watch && !I.watched)) && I.listings == 0))
		PROMISE(core_check, I.listings < 3);
		I.listings++;
		send(LIST, wants_watch, 0)
	END;
	find_witness_tries();
	WHEN(try_ticket != NONE && !I.witness_reading)
		I.witness_reading = true;
		send(READ_WITNESS, 0, I.witness)
	END;
	EACH_TICKET
		WHEN(NEEDS_READ)
			T.blocker_reading = true;
			send(READ_BLOCKER, tk, T.blocker)
		END
	NEXT
}

/* What follows every event. A loop, so that the verifier has one copy of advance() to compile. */
inline advance_and_plan()
{
	stage = 0;
	do
	:: advance();
		if
		:: stage == 0 && (plans || !LATE_WORKER) && I.due && !I.writing -> plan_creates(); stage = 1
		:: stage == 1 -> plan_writes(); plan_reads(); I.due = false; stage = 0
		:: else -> break
		fi
	od;
	skip
}

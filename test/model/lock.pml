/*
 * lock.pml
 *	  Follows src/core/lock function by function, for instance "me".
 */

/* lock/joining.c */

#define SUITS(t, n) \
	(!tickets[t].dead && !SCRIPTED(t, UPGRADE) && !tickets[t].downgraded && \
	 !tickets[t].passed_over && IS_SHARED(t) == IS_SHARED(n))
#define MIXES_WITH(t, is_try) \
	(!OBEYS(MIX) || (is_try -> (tickets[t].requests & ~tries) == 0 && !tickets[t].firm \
							 : (tickets[t].requests & tries) == 0))
#define IS_OPEN(t) (!tickets[t].sealed && tickets[t].placed && I.watched)
#define DECIDES_AT_ONCE(t) \
	(IS_SHARED(t) -> tickets[t].has_served : (tickets[t].requests & ~tries) != 0)
#define COVERS_SHARED(t) \
	(tickets[t].kept && !IS_SHARED(t) && SUITS(t, t) && (IS_OPEN(t) || !OBEYS(COVER)) && \
	 !tickets[t].firm && (tickets[t].requests & tries) == 0 && seen_tickets == 1 && \
	 tickets[t].has_served)
#define MAY_JOIN(t, n) \
	((SUITS(t, n) && (tickets[t].state == NEW || IS_OPEN(t)) && \
	  (MIXES_WITH(t, SCRIPTED(n, TRY)) || (SCRIPTED(n, TRY) && DECIDES_AT_ONCE(t)))) || \
	 (IS_SHARED(n) && COVERS_SHARED(t)))

/* lock/ticket.c */

#define FLAGS \
	((T.firm -> FLAG_FIRM : 0) | \
	 (T.downgraded && ((T.requests & exclusives) == 0 || !OBEYS(DOWNGRADE)) -> FLAG_SHARED : 0))
#define MAY_HAVE_RIVAL \
	(!I.watched && I.listings == 0 && \
	 (!T.kept || ((!IS_SHARED(tk) || !OBEYS(AWAIT_LISTING)) && !I.needs_listing)))
#define LINGERS \
	(LINGER && T.has_served && (!T.firm || (T.kept && !OBEYS(FIRM_GOES))) && SUITS(tk, tk) && \
	 ((!T.sealed && !MAY_HAVE_RIVAL) || (T.kept && !OBEYS(YIELD))))
#define MAY_TURN_FIRM (!T.firm && T.state == QUEUED && (T.requests & ~tries) != 0)
#define HAS_FIRM_TIMER (MAY_TURN_FIRM && (!T.kept || (T.sealed && OBEYS(SEALED_TURNS_FIRM))))

#define RIVAL_USERS(n) ((IS_SHARED(n) -> exclusive_users : users) & ~BIT(n) & ~OWN_HOLD(n))
#define DEADLOCKING_USERS(n) (exclusive_users & ~BIT(n) & ~OWN_HOLD(n))

/* Another instance has asked in a conflicting mode, or this one has needed a further ticket. */
#define HAS_REASON_TO_GO \
	((~unasked & all_requests & ~requests_of[me] & (IS_SHARED(tk) -> ~named_shared : 255)) != 0 || \
	 (~unasked & requests_of[me] & (named_probing | named_changing)) != 0 || \
	 (~unasked & requests_of[me] & (IS_SHARED(tk) -> ~named_shared : named_shared)) != 0)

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
			PROMISE(no_overtaking, !IN(t, ahead_of[nd]) || ((set | BIT(nd)) & ~named_shared) == 0)
		NEXT
	END;
	WHEN(KEEP && tickets[t].has_served && !tickets[t].sealed) tickets[t].kept = true END;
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

inline share_if_followed()
{
	WHEN(!IS_SHARED(tk) && (T.requests & ~exclusives) != 0 && !T.downgraded && T.has_served &&
		 (!T.kept || T.sealed) && OBEYS(SHARE_IF_FOLLOWED))
		T.downgraded = true;
		T.sealed = true;
		I.due = true
	END
}

/* Nothing reads "kept" of a dead ticket, so clearing it saves states. */
inline kill_ticket()
{
	T.kept = false;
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

inline end_unless_lingering()
{
	WHEN(!LINGERS)
		PROMISE(kept_stays, !T.kept || !T.has_served || T.firm || HAS_REASON_TO_GO);
		kill_ticket()
	END
}

inline leave()
{
	DROP(rq, T.requests);
	if
	:: T.requests == 0 ->
		WHEN((T.firm -> OBEYS(AWAIT_DELETE) : !LINGER) && T.state == QUEUED)
			claim(T.awaits_delete)
		END;
		end_unless_lingering()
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

inline ask(n)
{
	prior = NONE;
	seen_tickets = 0;
	EACH_TICKET
		prior = tk;
		seen_tickets++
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
	WHEN(!T.kept || T.sealed || T.firm)
		T.downgraded = true;
		T.sealed = true;
		WHEN((T.requests & exclusives) == 0) announce_downgrade() END
	END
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
#define MAY_SERVE \
	((T.requests & holding & (IS_SHARED(rq) || !OBEYS(SERVE) -> exclusives : 255)) == 0)
#define IS_REFUTED ((seen & (IS_SHARED(rq) -> exclusives : ~OWN_HOLD(tk))) != 0)

inline tidy()
{
	prior = NONE;
	EACH_TICKET
		if
		:: IS_PARKED && IS_OPEN(prior) ->
			join(prior, T.requests);
			free_ticket()
		:: else ->
			WHEN(!T.dead && T.requests == 0) end_unless_lingering() END;
			share_if_followed();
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
			is_held_up = false;
			EACH_REQUEST(T.requests & waiting)
				is_held_up = is_held_up || !MAY_SERVE;
				WHEN(!is_held_up) grant(); note_users() END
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

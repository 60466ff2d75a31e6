/*
 * session.pml
 *	  Follows src/core/session function by function, for instance "me".
 */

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
				WHEN(IN(tk, ahead_of[nd]) && !(IS_SHARED(tk) && IS_SHARED(nd) && OBEYS(STAY_OPEN)))
					T.sealed = T.sealed || (IS_SHARED(tk) -> OBEYS(SEAL_SHARED) : OBEYS(SEAL));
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
		:: T.state == CREATING ->
			T.state = QUEUED;
			T.kept = !T.dead && (SCRIPTED(tk, KEPT) || (SCRIPTED(tk, MAYBE_KEPT) && has_credit));
			I.needs_listing = true;
			I.due = true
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
				if
				:: T.kept && !T.sealed -> I.needs_listing = true
				:: else -> T.sealed = true
				fi
			:: else ->
				WHEN(deleted && !T.dead && (T.requests & waiting) != 0) I.needs_listing = true END
			fi
		END
	NEXT;
	I.due = true
}

inline directory_event()
{
	I.watched = false;
	EACH_TICKET
		WHEN(T.kept && T.requests == 0 && !T.sealed && !LINGERS) I.lists_first = true END
	NEXT;
	I.due = true
}

/* session/plan.c */

#define WATCHES_FOR_NEWCOMERS (!T.sealed && (T.requests != 0 || OBEYS(IDLE_WATCH)))

inline send_listing(watch)
{
	PROMISE(core_check, I.listings < 7);
	I.listings++;
	send(LIST, watch, 0)
}

inline find_wants_watch()
{
	wants_watch = false;
	prior = NONE;
	EACH_TICKET
		wants_watch = wants_watch ||
					  (T.state == NEW -> IS_PARKED && tickets[prior].state == QUEUED
									   : WATCHES_FOR_NEWCOMERS);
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
		send_listing(wants_watch)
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
		:: stage == 0 && (plans || !LATE_WORKER) && I.due && !I.writing ->
			WHEN(I.lists_first) I.lists_first = false; send_listing(false) END;
			plan_creates();
			stage = 1
		:: stage == 1 -> plan_writes(); plan_reads(); I.due = false; stage = 0
		:: else -> break
		fi
	od;
	skip
}

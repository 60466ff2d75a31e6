/*
 * zookeeper.pml
 *	  An ensemble with one directory, as instance "me" sees it.
 *
 * A session gets its events and replies in the order of the log. So a lagging server and a slow
 * network look alike, and one cursor into the log stands for both: a read is served from the
 * entry at the cursor, and a watch fires as the cursor moves.
 */

#define NEWEST history[newest]
#define WRITE_IS_NEXT(i) (calls[i]?[MULTI, _, _])

/* The cursor cannot pass a session's own write while earlier calls await replies. */
#define HORIZON(i) \
	(!instances[i].committed -> newest \
		: instances[i].reply_at - (instances[i].changed && !WRITE_IS_NEXT(i)))
#define NODES_CHANGED(e) \
	((history[e].nodes ^ history[e + 1].nodes) | (history[e].firm ^ history[e + 1].firm) | \
	 (history[e].shared ^ history[e + 1].shared))
#define CHILD_WATCH_FIRES(i, e) (instances[i].watched && history[e].nodes != history[e + 1].nodes)
#define FIRES(i, e) \
	(CHILD_WATCH_FIRES(i, e) || (NODES_CHANGED(e) & instances[i].node_watches) != 0)

inline copy_entry(to, from)
{
	history[to].nodes = history[from].nodes;
	history[to].firm = history[from].firm;
	history[to].shared = history[from].shared
}

inline commit()
{
	EACH_TICKET
		WHEN(T.state == CREATING || T.deleting || T.writing != 0)
			WHEN(!I.changed)
				I.changed = true;
				copy_entry(newest + 1, newest);
				newest++
			END;
			if
			:: T.state == CREATING -> ahead_of[tk] = NEWEST.nodes; ADD(tk, NEWEST.nodes)
			:: T.deleting -> DROP(tk, NEWEST.nodes); DROP(tk, NEWEST.firm); DROP(tk, NEWEST.shared)
			:: else ->
				WHEN((T.writing & FLAG_FIRM) != 0) ADD(tk, NEWEST.firm) END;
				WHEN((T.writing & FLAG_SHARED) != 0) ADD(tk, NEWEST.shared) END
			fi
		END
	NEXT;
	I.committed = true;
	I.reply_at = newest
}

inline notify()
{
	do
	:: FIRES(me, I.cursor) -> break
	:: else -> I.cursor++
	od;
	found = CHILD_WATCH_FIRES(me, I.cursor);
	fired = NODES_CHANGED(I.cursor) & I.node_watches;
	I.node_watches = I.node_watches & ~fired;
	I.cursor++;
	EACH(nd, fired)
		node_event(!IN(nd, VIEW.nodes))
	NEXT;

	/* A node's own watch fires before its directory's. */
	WHEN(found) directory_event() END
}

inline reply_to_write()
{
	calls[me]?kind, tk, nd;
	I.cursor = I.reply_at;
	I.committed = false;
	I.changed = false;
	I.reply_at = 0;
	multi_reply()
}

inline reply_to_read()
{
	calls[me]?kind, tk, nd;
	if
	:: kind == LIST -> wants_watch = tk; listed(wants_watch)
	:: kind == READ_BLOCKER -> blocker_reply()
	:: kind == READ_WITNESS -> witness_reply()
	:: kind == UNWATCH_NODE -> DROP(nd, I.node_watches)
	fi;
	I.due = true
}

/*
 * An instance with no watch, whose next call is a write, cannot tell how far it lags. Moving its
 * cursor up, and dropping what no cursor can reach, makes equal states look equal.
 */
inline forget_history()
{
	nearest = newest;
	EACH(me, BIT(INSTANCES) - 1)
		found = !I.needs_listing && !I.lists_first && I.witness == NONE && len(calls[me]) == 0;
		EACH_TICKET
			found = found && T.sealed && (T.requests & waiting) == 0
		NEXT;
		WHEN(!I.watched && I.node_watches == 0 && (found || WRITE_IS_NEXT(me)))
			I.cursor = HORIZON(me)
		END;
		I.has_news = false;
		for (at : I.cursor .. HORIZON(me) - 1) { I.has_news = I.has_news || FIRES(me, at) };
		WHEN(I.cursor < nearest) nearest = I.cursor END
	NEXT;
	in_use = 0;
	for (at : 0 .. newest)
	{
		if
		:: at + nearest <= newest -> copy_entry(at, at + nearest)
		:: else -> history[at].nodes = 0; history[at].firm = 0; history[at].shared = 0
		fi;
		in_use = in_use | history[at].nodes
	}
	newest = newest - nearest;
	EACH(me, BIT(INSTANCES) - 1)
		I.cursor = I.cursor - nearest;
		WHEN(I.committed) I.reply_at = I.reply_at - nearest END
	NEXT;
	for (at : 0 .. REQUESTS - 1) { ahead_of[at] = (IN(at, in_use) -> ahead_of[at] & in_use : 0) }
	skip
}

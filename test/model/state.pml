/*
 * state.pml
 *	  The model's variables, and names for what is often asked of them.
 *
 * Requests are numbered, and a set of them is a bit mask. A ticket and its node have the number of
 * the request that they were made for. Fields are named as in the headers of src/core/lock.
 */

#define INSTANCES 3
#define REQUESTS 6 /* the last is never used, and ends each list */
#define NONE 7
#define LOG_SIZE 16

#define BIT(n) (1 << (n))
#define IN(n, set) (((set) & BIT(n)) != 0)
#define ADD(n, set) set = set | BIT(n)
#define DROP(n, set) set = set & ~BIT(n)
#define WHEN(condition) if :: (condition) ->
#define END :: else fi

/* Calls have no numbers here. What counts is how far a write sent after a try began has got. */
#define UNSENT 2
#define SENT 1
#define REPLIED 0

/* Ticket states. */
#define FREE 0
#define NEW 1
#define CREATING 2
#define QUEUED 3

/* Calls. A multi holds whatever the tickets say is under way, and is a check if nothing is. */
#define MULTI 1
#define LIST 2
#define READ_BLOCKER 3
#define READ_WITNESS 4
#define UNWATCH_NODE 5

#define FLAG_FIRM 1
#define FLAG_SHARED 2

typedef Ticket
{
	byte requests;
	unsigned state : 2;
	unsigned probe_write : 2;
	unsigned written_flags : 2;
	unsigned writing : 2; /* the flags under way */
	unsigned awaits_delete : 3 = NONE;
	unsigned awaits_downgrade : 3 = NONE;
	unsigned blocker : 3 = NONE;
	bit blocker_deadlocks;
	bit blocker_watched;
	bit blocker_reading;
	bit blocker_current; /* it was read after the write that the newest try needs */
	bit remote_ahead;
	bit sole_rival; /* remote_ahead is 1 */
	bit placed;
	bit has_served;
	bit sealed;
	bit probed;
	bit kept;
	bit firm;
	bit downgraded;
	bit passed_over;
	bit dead;
	bit deleting
}

typedef Instance
{
	byte order[REQUESTS] = NONE; /* its requests and tickets, oldest first */
	byte node_watches;
	byte cursor;   /* the entry of the log that it has heard of */
	byte reply_at; /* the entry at which its committed multi gets its reply */
	unsigned listings : 3;
	unsigned witness : 3 = NONE;
	bit witness_reading;
	bit watched;
	bit needs_listing;
	bit lists_first;
	bit due; /* in the timer heap */
	bit writing;
	bit committed;
	bit changed; /* the multi has an entry of its own */
	bit has_news /* a watch event is on its way */
}

typedef Snapshot
{
	byte nodes;
	byte firm;
	byte shared
}

Ticket tickets[REQUESTS];
Instance instances[INSTANCES];
chan calls[INSTANCES] = [8] of {byte, byte, byte}; /* kind, ticket or watch, node */

/* The directory after each write, from the oldest that an instance may yet read. */
Snapshot history[LOG_SIZE];
byte newest;
byte ahead_of[REQUESTS]; /* stands in for sequence numbers */

/* Sets of requests. */
byte unasked, waiting, holding, tries, exclusives;
byte try_unsent, try_sent;
byte unconfirmed; /* its backend waits for ZooKeeper to confirm a delete or a downgrade */
byte timers;	/* tickets that time alone will soon change */
byte idle;		/* tickets that may be evicted, or reach the end of their linger */
bit lull;		/* no worker has anything to do or to hear */

/* What an observer of the calls knows: no decision of the protocol reads these. */
byte users, exclusive_users; /* held or awaited, until the call that ends that has returned */
byte witnessed;				 /* one of those was in its way during its call */

/* Constants, set once. */
hidden short script[REQUESTS];
hidden byte broken;
hidden byte requests_of[INSTANCES];
hidden byte all_requests, named_shared, named_probing, named_changing;

/* Scratch, which no step leaves to the next. */
hidden byte me, tk, rq, nd, other, prior, tk_at, rq_at, at, kind, stage, found, rivals;
hidden byte staged, must_list, needs_write, wants_watch, try_ticket, seen, seen_tickets, nearest;
hidden byte all_shared, fired, in_use, plans, changes, has_credit, is_held_up;

#define I instances[me]
#define T tickets[tk]
#define VIEW history[I.cursor]

#define HOME(n) (script[n] & 3)
#define SCRIPTED(n, what) ((script[n] & (what)) != 0)
#define IS_SHARED(n) IN(n, named_shared)
#define OWN_HOLD(n) (SCRIPTED(n, UPGRADE) -> BIT(n) >> 1 : 0)

/* Loops over this instance's tickets as tk, and over a set of its requests as rq, in order. */
#define EACH_TICKET \
	tk_at = 0; \
	do :: I.order[tk_at] == NONE -> break \
	   :: else -> tk = I.order[tk_at]; tk_at++; WHEN(T.state != FREE)
#define EACH_REQUEST(set) \
	rq_at = 0; \
	do :: I.order[rq_at] == NONE -> break \
	   :: else -> rq = I.order[rq_at]; rq_at++; WHEN(IN(rq, set))
#define EACH(n, set) \
	n = 255; \
	do :: n++; if :: ((set) >> n) == 0 -> break :: else fi; WHEN(IN(n, set))
#define NEXT END od; skip

/* spin prints the name of the assertion that failed. */
hidden byte one_holder, false_has_witness, deadlock_is_real, no_overtaking, no_hang, nothing_left;
hidden byte kept_stays, core_check;

#define PROMISE(name, condition) name = (condition); assert(name)

/*
 * recent.c
 *	  Keeps the credit of recent names, in a fixed number of entries.
 */
#include "core/lock/recent.h"
#include "core/lock/table.h"

/* A name may be in any of this many neighbouring entries. */
#define WAYS 4

#define MOST_CREDIT 6

/*
 * Each time that a rival takes a name's last credit, with no reuse since, the name falls further
 * into debt. Returns that prove nothing then earn it a kept ticket ever less often.
 */
#define MOST_DEBT 8

/* To look at a kept ticket's rival costs a read, so only one in this many is looked at. */
#define RIVALS_PER_LOOK 8

/* An entry that has been unused for this long is the first to be replaced. */
#define STALE_MS 60000

static uint32_t
to_ms(int64_t time_us)
{
	return (uint32_t) (time_us / ZKL_MS);
}

/*
 * If no entry is stale, an arbitrary one is replaced. If it were always the oldest, a flood of new
 * names would push out every name in steady use.
 */
static ZklRecentName *
find_or_add(ZklStep *step, uint32_t hash, bool *is_new)
{
	ZklRecent *recent = &step->table->recent;
	ZklRecentName *victim = NULL;

	*is_new = false;
	for (uint32_t way = 0; way < WAYS; way++)
	{
		ZklRecentName *name = &recent->names[(hash + way) & recent->mask];

		if (name->hash == hash)
			return name;
		if (victim == NULL && (name->hash == 0 || (!name->has_foreign &&
												   to_ms(step->now_us) - name->used_ms > STALE_MS)))
			victim = name;
	}
	if (victim == NULL)
		victim = &recent->names[(hash + recent->replacements++ % WAYS) & recent->mask];
	*is_new = true;
	*victim = (ZklRecentName){.hash = hash};
	return victim;
}

static void
add_credit(ZklRecentName *name, int amount)
{
	name->credit = (int8_t) zkl_min(name->credit + amount, MOST_CREDIT);
}

/* A proven reuse wipes out most of any debt. */
static void
credit_reuses(ZklRecentName *name, int reuses)
{
	name->credit = (int8_t) zkl_max(name->credit, -1);
	add_credit(name, reuses);
	if (name->credit > 0)
		name->next_debt = 0;
}

static void
charge_for_rival(ZklRecentName *name)
{
	add_credit(name, -ZKL_RIVAL_CHARGE);
	if (name->credit > 0)
		return;
	name->credit = (int8_t) -name->next_debt;
	name->next_debt = (int8_t) zkl_min(2 * name->next_debt + 2, MOST_DEBT);
}

/*
 * Credits or charges a name that has come back. The sequence number shows whether anybody queued in
 * between, unless the directory was made anew. Only for an exclusive ticket does a gap prove a
 * rival.
 */
static void
judge_return(ZklStep *step, ZklRecentName *name, const ZklTicket *ticket)
{
	bool is_in_same_directory = !ticket->place.made_directory;
	bool is_next = is_in_same_directory && ticket->place.sequence == (int64_t) name->sequence + 1;

	if (name->had_rival || (is_in_same_directory && !is_next && ticket->mode == ZKL_EXCLUSIVE))
		charge_for_rival(name);
	else if (is_next)
		credit_reuses(name, 1);
	else if (zkl_wandering_credits_return(step))
		add_credit(name, 1);
}

void
zkl_recent_note_create(ZklStep *step, ZklTicket *ticket)
{
	bool is_new;
	ZklRecentName *name = find_or_add(step, ticket->lock->key.hash, &is_new);

	zkl_wandering_note_ticket(step);
	if (!is_new && (to_ms(step->now_us) - name->used_ms) * ZKL_MS <= ticket->linger_us)
		judge_return(step, name, ticket);
	else
		name->credit = name->next_debt = 0;
	name->used_ms = to_ms(step->now_us);
	name->sequence = (uint32_t) ticket->place.sequence;
	name->had_rival = false;
	ticket->place.looks_at_rival = name->rivals % RIVALS_PER_LOOK == 0;
	ticket->place.may_be_kept = !name->has_foreign && ticket->linger_us > ZKL_BRIEF_LINGER_US;
	ticket->place.kept = ticket->place.may_be_kept && name->credit > 0;
}

void
zkl_recent_note_reuse(ZklStep *step, ZklTicket *ticket)
{
	ZklPlace *place = &ticket->place;

	if (place->reuses == 0)
		zkl_wandering_add_payoff(step, ticket, 1);
	place->reuses += place->reuses < MOST_CREDIT;
	place->kept = place->may_be_kept;
}

void
zkl_recent_note_end(ZklStep *step, const ZklTicket *ticket)
{
	bool is_new;
	ZklRecentName *name = find_or_add(step, ticket->lock->key.hash, &is_new);

	if (ticket->place.reuses > 0)
		credit_reuses(name, ticket->place.reuses);
	else if (ticket->place.has_rival_behind)
		zkl_wandering_add_payoff(step, ticket, -ZKL_RIVAL_CHARGE);
	if (is_new)
		name->sequence = (uint32_t) ticket->place.sequence;
	name->used_ms = to_ms(ticket->idle_since_us);
	name->had_rival |= ticket->place.has_rival_behind;
	name->rivals += ticket->place.kept && ticket->place.has_rival_behind;
}

void
zkl_recent_stop_keeping(ZklLock *lock)
{
	ZKL_EACH(ZklTicket, ticket, &lock->tickets)
	{
		ticket->place.may_be_kept = ticket->place.kept = false;
	}
}

void
zkl_recent_note_foreign(ZklStep *step, ZklLock *lock)
{
	bool is_new;

	find_or_add(step, lock->key.hash, &is_new)->has_foreign = true;
	zkl_recent_stop_keeping(lock);
}

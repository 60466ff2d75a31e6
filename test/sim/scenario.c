/*
 * scenario.c
 *	  Plays a script under the same checkers as any other history. See README.md for the commands.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checkers.h"
#include "faults.h"
#include "foreign.h"
#include "history.h"

#define MAX_WORDS 8
#define BAD_LINE(line) sim_fail("script", "line %d makes no sense", (line)->number)

typedef struct Line
{
	int number;
	const char *words[MAX_WORDS + 1]; /* empty after the last */
} Line;

static bool
is(const Line *line, int index, const char *word)
{
	return strcmp(line->words[index], word) == 0;
}

static int
number(const Line *line, int index, int least, int most)
{
	char *end;
	long value = strtol(line->words[index], &end, 10);

	if (end == line->words[index] || *end != '\0' || value < least || value > most)
		BAD_LINE(line);
	return (int) value;
}

static int
lock_at(const Line *line, int index)
{
	return number(line, index, 0, MAX_LOCKS - 1);
}

/* A digit for each. */
static uint32_t
locks_at(const Line *line, int index)
{
	const char *digits = line->words[index];
	uint32_t locks = 0;

	for (; *digits >= '0' && *digits < '0' + MAX_LOCKS; digits++)
		locks |= 1U << (*digits - '0');
	if (locks == 0 || *digits != '\0')
		BAD_LINE(line);
	return locks;
}

static int64_t
duration_us(const Line *line, int index)
{
	return number(line, index, 0, INT32_MAX) * ZKL_MS;
}

static Backend *
backend_at(const Line *line, int index)
{
	EACH_INSTANCE(instance)
	{
		EACH_BACKEND(backend, instance)
		{
			if (is(line, index, backend->name))
				return backend;
		}
	}
	BAD_LINE(line);
}

static int
instance_at(const Line *line, int index)
{
	for (int i = 0; i < MAX_INSTANCES; i++)
	{
		if (is(line, index, (char[]){(char) ('a' + i), '\0'}))
			return i;
	}
	BAD_LINE(line);
}

static void
set(const Line *line)
{
	if (is(line, 1, "servers"))
		setup.servers = number(line, 2, 1, MAX_SERVERS);
	else if (is(line, 1, "linger"))
		setup.linger_us = duration_us(line, 2);
	else if (is(line, 1, "spare"))
		setup.spare = number(line, 2, 1, 100);
	else if (is(line, 1, "counter"))
		setup.lock[0].counter = number(line, 2, 1, INT32_MAX);
	else if (is(line, 1, "premade"))
	{
		for (int lock = 0; lock < MAX_LOCKS; lock++)
			setup.lock[lock].premade = locks_at(line, 2) >> lock & 1;
	}
	else if (is(line, 1, "standby"))
		setup.links[instance_at(line, 2)][instance_at(line, 3)] = LINK_STANDBY;
	else if (is(line, 1, "subscription"))
		setup.links[instance_at(line, 2)][instance_at(line, 3)] = LINK_SUBSCRIPTION;
	else if (is(line, 1, "unpublished"))
		setup.unpublished_share = number(line, 2, 0, 100);
	else
		BAD_LINE(line);
}

static void
ask(const Line *line, Backend *backend)
{
	Wish wish = {.locks = locks_at(line, 2),
				 .permits = 1,
				 .is_try = is(line, 1, "try"),
				 .linger_us = setup.linger_us};

	for (int i = 3; !is(line, i, ""); i++)
	{
		if (is(line, i, "shared"))
			wish.mode = ZKL_SHARED;
		else if (is(line, i, "unfair"))
			wish.overtakes = true;
		else if (is(line, i, "permits"))
		{
			wish.mode = ZKL_PERMIT;
			wish.permits = number(line, ++i, 2, ZKL_PERMITS_MAX);
		}
		else if (is(line, i, "timeout"))
			wish.timeout_us = duration_us(line, ++i);
		else if (is(line, i, "cancel"))
			wish.cancel_us = duration_us(line, ++i);
		else
			BAD_LINE(line);
	}
	backend_ask(backend, &wish);
}

static void
await(const Backend *backend)
{
	while (backend->state != BACKEND_IDLE && sim_step(ZKL_NEVER))
		check_progress();
}

/* Takes and releases some locks in turn, as fast as it can. */
static void
cycle(const Line *line, Backend *backend)
{
	int locks = number(line, 3, 1, MAX_LOCKS);

	for (int i = 0; i < number(line, 2, 1, INT32_MAX); i++)
	{
		Wish wish = {.locks = 1U << i % locks, .permits = 1, .linger_us = setup.linger_us};

		backend_ask(backend, &wish);
		await(backend);
		history_run_for(setup.hop_us);
		backend_commit(backend, wish.locks);
		await(backend);
	}
}

static void
act(const Line *line, Backend *backend)
{
	if (backend->state != BACKEND_IDLE)
		sim_fail("script", "line %d: %s is still in a call", line->number, backend->name);
	if (is(line, 1, "lock") || is(line, 1, "try"))
		ask(line, backend);
	else if (is(line, 1, "cycle"))
		cycle(line, backend);
	else if (is(line, 1, "commit"))
		backend_commit(backend, 0);
	else if ((locks_at(line, 2) & ~backend_held_locks(backend)) != 0)
		sim_fail("script", "line %d: %s does not hold that", line->number, backend->name);
	else if (is(line, 1, "unlock"))
		backend_release(backend, locks_at(line, 2));
	else if (is(line, 1, "downgrade"))
		backend_downgrade(backend, lock_at(line, 2));
	else if (is(line, 1, "token"))
		backend_want_token(backend, lock_at(line, 2));
	else
		BAD_LINE(line);
}

static int
count_tickets(const Worker *worker)
{
	int count = 0;

	for (int lock = 0; lock < setup.locks; lock++)
	{
		EACH_ZNODE(node, lock)
		{
			count +=
				node->fate == FATE_ALIVE && node->owner != NULL && node->owner == worker->saved;
		}
	}
	return count;
}

static void
expect(const Line *line, Backend *backend)
{
	Worker *worker = &backend->instance->worker;

	if (is(line, 2, "multis"))
	{
		REQUIRE(worker->multis <= number(line, 3, 0, INT32_MAX) &&
					worker->failed_multis <= number(line, 5, 0, INT32_MAX),
				"script", "line %d: %d multis, %d failed", line->number, worker->multis,
				worker->failed_multis);
		worker->multis = worker->failed_multis = 0;
	}
	else if (is(line, 2, "tickets"))
		REQUIRE(count_tickets(worker) == number(line, 3, 0, INT32_MAX), "script",
				"line %d: %d tickets", line->number, count_tickets(worker));
	else if (is(line, 2, "or"))
		REQUIRE(is(line, 4, outcome_names[backend->last_outcome]) ||
					is(line, 4, outcome_names[backend_at(line, 3)->last_outcome]),
				"script", "line %d: neither is", line->number);
	else if (is(line, 2, "holds-nothing"))
		REQUIRE(backend_held_locks(backend) == 0, "script", "line %d: it holds", line->number);
	else
		REQUIRE(is(line, 2, outcome_names[backend->last_outcome]), "script", "line %d: it is %s",
				line->number, outcome_names[backend->last_outcome]);
}

static void
perform(const Line *line)
{
	if (is(line, 0, "run"))
		history_run_for(duration_us(line, 1));
	else if (is(line, 0, "expect"))
		expect(line, backend_at(line, 1));
	else if (is(line, 0, "foreigner"))
		foreign_ask(lock_at(line, 1),
					is(line, 3, "long-name")	? FOREIGN_LONG_NAME
					: is(line, 3, "unreadable") ? FOREIGN_UNREADABLE
												: FOREIGN_PLAIN,
					duration_us(line, 2));
	else if (!is(line, 0, "fault"))
		act(line, backend_at(line, 0));
	else if (!faults_inject(line->words[1], backend_at(line, 2), lock_at(line, 3),
							duration_us(line, 4)))
		BAD_LINE(line);
}

static void
split(char *text, Line *line)
{
	text[strcspn(text, "#")] = '\0';
	for (int i = 0; i <= MAX_WORDS; i++)
	{
		const char *word = i < MAX_WORDS ? strtok(i == 0 ? text : NULL, " \n") : NULL;

		line->words[i] = word != NULL ? word : "";
	}
}

/* Reads it whole, since a failure leaves no chance to close it. */
static char *
read_script(const char *path)
{
	enum
	{
		SIZE = 8192
	};
	FILE *file = fopen(path, "r");
	char *script = sim_allocate(SIZE);
	size_t len;

	REQUIRE(file != NULL, "script", "cannot open %s", path);
	len = fread(script, 1, SIZE, file);
	fclose(file);
	REQUIRE(len > 0 && len < SIZE, "script", "%s is empty or too long", path);
	return script;
}

void
scenario_play(const char *path)
{
	char *script = read_script(path);
	Line line = {0};
	bool begun = false;

	setup_plain();
	while (script != NULL)
	{
		line.number++;
		split(strsep(&script, "\n"), &line);
		if (is(&line, 0, ""))
			continue;
		if (!begun && is(&line, 0, "set"))
		{
			set(&line);
			continue;
		}
		if (!begun)
		{
			history_begin();
			history_run_for(10 * ZKL_MS);
			begun = true;
		}
		perform(&line);
	}
	REQUIRE(begun, "script", "%s does nothing", path);
	history_finish();
}

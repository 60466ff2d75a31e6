/*
 * engine.c
 *	  Runs events in order of time, and of scheduling where times are equal.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/check.h"
#include "engine.h"

typedef struct Event
{
	int64_t at_us;
	uint64_t number;
	Process *process;
	Handler handler; /* NULL: the subject is a timer */
	void *subject;
} Event;

Engine sim;

static Event heap[8192];
static int heap_len;
static uint64_t last_number;
static uint64_t random_state;
static _Alignas(8) char arena[64 << 20];
static size_t arena_used;

void
sim_reset(uint64_t seed)
{
	memset(arena, 0, arena_used);
	arena_used = 0;
	heap_len = 0;
	last_number = 0;
	random_state = seed * 0xD1342543DE82EF95U;
	sim.now_us = 0;
	sim.events = 0;
}

void *
sim_allocate(size_t size)
{
	void *memory = arena + arena_used;

	size = (size + 7) & ~(size_t) 7;
	REQUIRE(size <= sizeof(arena) - arena_used, "liveness", "the history does not end");
	arena_used += size;
	return memory;
}

char *
sim_copy(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(sim_allocate(size), text, size);
}

int64_t
sim_between(int64_t low, int64_t high)
{
	uint64_t bits = random_state += 0x9E3779B97F4A7C15U; /* SplitMix64 */

	bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
	bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
	return low + (int64_t) ((bits ^ (bits >> 31)) % (uint64_t) (high - low + 1));
}

bool
sim_chance(int percent)
{
	return percent > 0 && sim_between(0, 99) < percent;
}

static bool
precedes(const Event *a, const Event *b)
{
	return a->at_us != b->at_us ? a->at_us < b->at_us : a->number < b->number;
}

static void
push(const Event *event)
{
	int index = heap_len++;

	REQUIRE(heap_len <= LENGTH(heap), "liveness", "events pile up without bound");
	for (; index > 0 && precedes(event, &heap[(index - 1) / 2]); index = (index - 1) / 2)
		heap[index] = heap[(index - 1) / 2];
	heap[index] = *event;
}

static void
drop_first(void)
{
	const Event *last = &heap[--heap_len];
	int index = 0;

	for (int child = 1; child < heap_len; child = 2 * index + 1)
	{
		if (child + 1 < heap_len && precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!precedes(&heap[child], last))
			break;
		heap[index] = heap[child];
		index = child;
	}
	heap[index] = *last;
}

void
sim_at(int64_t at_us, Process *process, Handler handler, void *subject)
{
	push(&(Event){zkl_later(at_us, sim.now_us), ++last_number, process, handler, subject});
}

static void
fire(Timer *timer, uint64_t event)
{
	if (timer->event != event)
		return;
	timer->queued_us = ZKL_NEVER;
	if (timer->due_us > sim.now_us)
		timer_set(timer, timer->due_us);
	else
	{
		timer->due_us = ZKL_NEVER;
		timer->handler(timer->subject);
	}
}

bool
sim_step(int64_t until_us)
{
	Event event = heap[0];

	if (heap_len == 0 || event.at_us > until_us)
		return false;
	drop_first();
	sim.now_us = event.at_us;
	sim.events++;
	if (event.process != NULL && event.process->paused_until_us > sim.now_us)
	{
		event.at_us = event.process->paused_until_us;
		push(&event);
	}
	else if (event.handler != NULL)
		event.handler(event.subject);
	else
		fire(event.subject, event.number);
	return true;
}

void
process_pause(Process *process, int64_t until_us)
{
	process->paused_until_us = zkl_later(process->paused_until_us, until_us);
}

void
timer_init(Timer *timer, Process *process, Handler handler, void *subject)
{
	*timer = (Timer){process, handler, subject, .due_us = ZKL_NEVER, .queued_us = ZKL_NEVER};
}

/* Putting a timer off costs no event: the one in the queue finds out when it fires. */
void
timer_set(Timer *timer, int64_t at_us)
{
	timer->due_us = at_us;
	if (at_us >= timer->queued_us)
		return;
	timer->queued_us = at_us;
	sim_at(at_us, timer->process, NULL, timer);
	timer->event = last_number;
}

void
timer_hasten(Timer *timer, int64_t at_us)
{
	timer_set(timer, zkl_earlier(timer->due_us, at_us));
}

void
sim_trace(const char *format, ...)
{
	va_list arguments;

	printf("%10.3f ", (double) sim.now_us / ZKL_MS);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

void
sim_fail(const char *checker, const char *format, ...)
{
	int len = snprintf(sim.failure, sizeof(sim.failure), "%s: ", checker);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sim.failure + len, sizeof(sim.failure) - len, format, arguments);
	va_end(arguments);
	longjmp(sim.on_failure, 1);
}

void
zkl_check_failed(const char *condition, const char *file, int line)
{
	sim_fail("core", "%s:%d: %s", file, line, condition);
}

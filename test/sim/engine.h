/*
 * engine.h
 *	  True time, chance and the queue of events. A history is a function of its seed alone.
 */
#ifndef SIM_ENGINE_H
#define SIM_ENGINE_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/clock.h"

#define LENGTH(array) ((int) (sizeof(array) / sizeof((array)[0])))
#define NEW(type) ((type *) sim_allocate(sizeof(type)))
#define TRACE(...) (sim.tracing ? sim_trace(__VA_ARGS__) : (void) 0)
#define REQUIRE(condition, checker, ...) ((condition) ? (void) 0 : sim_fail(checker, __VA_ARGS__))

/* The events of a paused process wait, and keep their order. */
typedef struct Process
{
	int64_t paused_until_us;
} Process;

typedef void (*Handler)(void *subject);

/* An event that can be moved. */
typedef struct Timer
{
	Process *process;
	Handler handler;
	void *subject;
	int64_t due_us;
	int64_t queued_us;
	uint64_t event;
} Timer;

typedef struct Engine
{
	int64_t now_us;
	uint64_t events;
	bool tracing;
	jmp_buf on_failure;
	char failure[400];
} Engine;

extern Engine sim;

extern void sim_reset(uint64_t seed);

/* Zeroed, and valid until the next reset. */
extern void *sim_allocate(size_t size);
extern char *sim_copy(const char *text);

/* Both ends are included. */
extern int64_t sim_between(int64_t low, int64_t high);
extern bool sim_chance(int percent);

extern void sim_at(int64_t at_us, Process *process, Handler handler, void *subject);

/* Runs the next event, if it is due by then. */
extern bool sim_step(int64_t until_us);

extern void process_pause(Process *process, int64_t until_us);

extern void timer_init(Timer *timer, Process *process, Handler handler, void *subject);
extern void timer_set(Timer *timer, int64_t at_us);
extern void timer_hasten(Timer *timer, int64_t at_us);

extern void sim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern _Noreturn void sim_fail(const char *checker, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif

/*
 * main.c
 *	  The simulator's command line.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "core/check.h"
#include "history.h"

#define MAX_FAILURES 25
#define LOOP_SECONDS 3 /* of processor time */

typedef struct Run
{
	long first_seed;
	long count;
	int lease_tick_times;
	const char *scenario;
} Run;

ZklRule zkl_broken_rule;

/* Each with the checker of the promise that it is there to keep. */
static const struct
{
	const char *name;
	const char *checker;
} rules[] = {
	[ZKL_RULE_NONE] = {"none", ""},
	[ZKL_RULE_LEASE] = {"lease", "lost"},
	[ZKL_RULE_LEASE_LAG] = {"lease-lag", "lost"},
	[ZKL_RULE_EPOCH] = {"epoch", "lost"},
	[ZKL_RULE_GRANT_NEEDS_LEASE] = {"grant-needs-lease", "lost"},
	[ZKL_RULE_WRITE_BEFORE_LISTING] = {"write-before-listing", "cleanup"},
	[ZKL_RULE_WRITE_BEFORE_REFUSAL] = {"write-before-refusal", "tries"},
	[ZKL_RULE_FIRM] = {"firm", "tries"},
	[ZKL_RULE_AWAIT_DELETE] = {"await-delete", "tries"},
	[ZKL_RULE_SEAL] = {"seal", "order"},
	[ZKL_RULE_DOWNGRADE] = {"downgrade", "exclusion"},
	[ZKL_RULE_UPGRADE] = {"upgrade", "exclusion"},
	[ZKL_RULE_SELF_WATCH] = {"self-watch", "lost"},
	[ZKL_RULE_COUNTER] = {"counter", "exclusion"},
	[ZKL_RULE_UNWATCH] = {"unwatch", "cleanup"},
	[ZKL_RULE_TOKEN] = {"token", "tokens"},
	[ZKL_RULE_PUBLISH] = {"publish", "replication"},
	[ZKL_RULE_CATCH_UP] = {"catch-up", "replication"},
	[ZKL_RULE_FRESH_POSITION] = {"fresh-position", "replication"},
	[ZKL_RULE_FRESH_REPORT] = {"fresh-report", "replication"},
	[ZKL_RULE_SPARE_TOKENS] = {"spare-tokens", "tokens"},
	[ZKL_RULE_DEFER] = {"defer", "tries"},
	[ZKL_RULE_YIELD] = {"yield", "idle: yield"},
	[ZKL_RULE_LINGER] = {"linger", "idle: linger"},
	[ZKL_RULE_BRIEF_LINGER] = {"brief-linger", "idle: linger"},
	[ZKL_RULE_EVICT] = {"evict", "idle: room"},
	[ZKL_RULE_IDLE_COUNTS] = {"idle-counts", "idle: counts"},
	[ZKL_RULE_SHARE] = {"share", "sharing"},
	[ZKL_RULE_SHARE_WITH_TRIES] = {"share-with-tries", "tries"},
};

_Static_assert(LENGTH(rules) == ZKL_RULE_COUNT, "every rule has a name");

static volatile long current_seed;

static _Noreturn void
usage(void)
{
	fputs("usage: sim run [COUNT [FIRST_SEED]] [OPTION]...  random histories; 5,000 by default\n"
		  "       sim soak [OPTION]...                      a million of them\n"
		  "       sim replay SEED [OPTION]...               one, with a trace\n"
		  "       sim rules                                 the rules that can be broken\n"
		  "  --break RULE     the core ignores this rule; stop once its own checker fails\n"
		  "  --ticks N        histories about the lease, with a timeout of 2 to 20 tickTimes\n"
		  "  --scenario FILE  follow this script; the seed decides only delays and clocks\n",
		  stderr);
	exit(2);
}

static long
parse_number(const char *text, long least, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end != '\0' || value < least || value > most)
		usage();
	return value;
}

static ZklRule
parse_rule(const char *name)
{
	for (int rule = 0; rule < ZKL_RULE_COUNT; rule++)
	{
		if (strcmp(rules[rule].name, name) == 0)
			return (ZklRule) rule;
	}
	usage();
}

static void
parse_options(char **words, Run *run)
{
	for (; words[0] != NULL; words += 2)
	{
		if (words[1] == NULL)
			usage();
		if (strcmp(words[0], "--break") == 0)
			zkl_broken_rule = parse_rule(words[1]);
		else if (strcmp(words[0], "--ticks") == 0)
			run->lease_tick_times = (int) parse_number(words[1], 2, 20);
		else if (strcmp(words[0], "--scenario") == 0)
			run->scenario = words[1];
		else
			usage();
	}
}

/* A loop within the core lets no simulated time pass, so no checker would see it. */
static void
report_loop(int signal_number)
{
	char text[] = "seed 0000000000: the core loops\n";

	for (long seed = current_seed, i = 14; seed > 0; seed /= 10)
		text[i--] = (char) ('0' + seed % 10);
	_exit(write(STDOUT_FILENO, text, sizeof(text) - 1) < 0 ? 2 : 1);
}

static bool
passes(const Run *run, long seed)
{
	current_seed = seed;
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = LOOP_SECONDS}, NULL);
	if (setjmp(sim.on_failure) != 0)
		return false;
	sim_reset(seed);
	if (run->scenario != NULL)
		scenario_play(run->scenario);
	else
	{
		setup_draw(run->lease_tick_times);
		TRACE("%d servers, timeout %d ms, hops of up to %d us, linger %d us", setup.servers,
			  (int) (setup.timeout_us / ZKL_MS), (int) setup.hop_us, (int) setup.linger_us);
		history_begin();
		history_finish();
	}
	return true;
}

static int
run_all(const Run *run)
{
	int allowed = zkl_broken_rule == ZKL_RULE_NONE ? MAX_FAILURES : 1;
	const char *checker = rules[zkl_broken_rule].checker;
	int failures = 0;
	long done = 0;
	uint64_t events = 0;

	for (; done < run->count && failures < allowed; done++)
	{
		if (!passes(run, run->first_seed + done) &&
			(sim.tracing || strncmp(sim.failure, checker, strlen(checker)) == 0))
		{
			printf("seed %ld: %s (after %ld events)\n", run->first_seed + done, sim.failure,
				   (long) sim.events);
			failures++;
		}
		events += sim.events;
	}
	printf("%ld histories, %ld events, %d failed\n", done, (long) events, failures);
	fprintf(stderr, "%.0f histories a second\n", (double) done * CLOCKS_PER_SEC / clock());
	return failures > 0;
}

int
main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "run";
	char **words = argv + (argc > 1 ? 2 : 1);
	Run run = {.first_seed = 1, .count = 5000};

	if (strcmp(command, "rules") == 0)
	{
		for (int rule = ZKL_RULE_NONE + 1; rule < ZKL_RULE_COUNT; rule++)
			puts(rules[rule].name);
		return 0;
	}
	if (strcmp(command, "soak") == 0)
		run.count = 1000000;
	else if (strcmp(command, "replay") == 0 && *words != NULL)
	{
		run = (Run){.first_seed = parse_number(*words++, 0, INT32_MAX), .count = 1};
		sim.tracing = true;
	}
	else if (strcmp(command, "run") != 0)
		usage();
	else if (*words != NULL && **words != '-')
	{
		run.count = parse_number(*words++, 1, INT32_MAX);
		if (*words != NULL && **words != '-')
			run.first_seed = parse_number(*words++, 0, INT32_MAX);
	}
	parse_options(words, &run);
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGVTALRM, report_loop);
	return run_all(&run);
}

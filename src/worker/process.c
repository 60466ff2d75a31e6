/*
 * process.c
 *	  Registers and starts our background processes, and takes their signals.
 *
 * They always exit with status 1: only then does the postmaster start them again.
 */
#include "postgres.h"

#include <signal.h>

#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "utils/memutils.h"

#include "shared/compat.h"
#include "worker/process.h"

static volatile sig_atomic_t told_to_exit;
static volatile sig_atomic_t shutting_down;

void
zkl_process_register(const char *name, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = 0,
		.bgw_library_name = "zklock",
	};

	strlcpy(worker.bgw_name, name, BGW_MAXLEN);
	strlcpy(worker.bgw_type, name, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	RegisterBackgroundWorker(&worker);
}

static void
on_sigterm(int signal, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (info->si_pid == PostmasterPid)
		shutting_down = true;
	else
		told_to_exit = true;
	SetLatch(MyLatch);
	errno = saved_errno;
}

static void
forget_latch(int code, Datum process)
{
	((ZklProcess *) DatumGetPointer(process))->latch = NULL;
}

void
zkl_process_start(ZklProcess *process)
{
	struct sigaction action = {.sa_sigaction = on_sigterm, .sa_flags = SA_SIGINFO | SA_RESTART};

	sigaction(SIGTERM, &action, NULL);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, SIG_IGN);
	BackgroundWorkerUnblockSignals();

	/* No database: this only makes the process show in pg_stat_activity. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	on_shmem_exit(forget_latch, PointerGetDatum(process));
	process->latch = MyLatch;
	process->has_started = true;
}

void
zkl_process_take_signals(bool *reloaded)
{
	bool is_reloading = ConfigReloadPending;

	CHECK_FOR_INTERRUPTS();
	if (told_to_exit && !shutting_down)
		proc_exit(1);
	if (reloaded != NULL)
		*reloaded = is_reloading;
	if (is_reloading)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		zkl_report_unknown_settings();
	}
}

bool
zkl_process_is_shutting_down(void)
{
	return shutting_down;
}

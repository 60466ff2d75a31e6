/*
 * signals.c
 *	  Wraps the backend's handlers for the two signals that the watchdog sends.
 *
 * Only a signal handler runs whatever the backend's state: idle, busy, or blocked on the client
 * with interrupts held.
 */
#include "postgres.h"

#include <signal.h>

#include "backend/process/frontend.h"
#include "backend/process/signals.h"
#include "backend/process/termination.h"

static struct sigaction previous_sigterm;
static struct sigaction previous_sigusr1;

static void
on_sigterm(int signal)
{
	int saved_errno = errno;

	previous_sigterm.sa_handler(signal);
	zkl_termination_handle_sigterm();
	errno = saved_errno;
}

static void
on_sigusr1(int signal)
{
	int saved_errno = errno;

	zkl_frontend_check();
	previous_sigusr1.sa_handler(signal);
	errno = saved_errno;
}

/* Wraps only a plain handler: another extension's worker may have set up its signals in any way. */
static void
wrap(int signal, void (*handler)(int), struct sigaction *previous)
{
	struct sigaction action;

	if (sigaction(signal, NULL, previous) != 0 || (previous->sa_flags & SA_SIGINFO) != 0 ||
		previous->sa_handler == SIG_DFL || previous->sa_handler == SIG_IGN)
		return;
	action = *previous;
	action.sa_handler = handler;
	sigaction(signal, &action, NULL);
}

void
zkl_signals_install(void)
{
	wrap(SIGTERM, on_sigterm, &previous_sigterm);
	wrap(SIGUSR1, on_sigusr1, &previous_sigusr1);
}

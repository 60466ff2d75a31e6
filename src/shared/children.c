/*
 * children.c
 *	  Kills a backend's children one by one.
 *
 * A SIGKILL for the process group would hit the backend too, and so restart the instance. It would
 * also miss a program such as timeout, which starts a group of its own but stays in the backend's
 * Unix session.
 */
#include "postgres.h"

#include <dirent.h>
#include <signal.h>
#include <unistd.h>

#include "shared/children.h"

static void
kill_once(pid_t backend)
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;

	if (processes == NULL)
		return;
	while ((entry = readdir(processes)) != NULL)
	{
		pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != backend && pid != getpid() && getsid(pid) == backend)
			kill(pid, SIGKILL);
	}
	closedir(processes);
}

/* The second pass is for a process that was forked during the first, and got a lower number. */
void
zkl_children_kill(pid_t backend)
{
	kill_once(backend);
	kill_once(backend);
}

/*
 * shifted_clock.c
 *	  Preloaded, it adds to the wall clock the microseconds that the file $CLOCK_SHIFT holds.
 *
 * libfaketime will not do: it leaves alone whatever the postmaster forks in a signal handler,
 * which includes pg_cron's launcher and workers.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int
gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	int saved_errno = errno;
	const char *path = getenv("CLOCK_SHIFT");
	int file = path != NULL ? open(path, O_RDONLY) : -1;
	struct timespec now;
	int64_t us = 0;

	if (file >= 0)
	{
		if (read(file, &us, sizeof(us)) != sizeof(us))
			abort();
		close(file);
	}
	clock_gettime(CLOCK_REALTIME, &now);
	us += now.tv_sec * 1000000 + now.tv_nsec / 1000;
	*time = (struct timeval){.tv_sec = us / 1000000, .tv_usec = us % 1000000};
	errno = saved_errno;
	return 0;
}

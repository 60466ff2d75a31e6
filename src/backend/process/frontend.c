/*
 * frontend.c
 *	  Finds out that a holder's connection to its client is dead, and breaks it.
 *
 * Keepalives alone are not enough: the kernel sends none while data is unacknowledged, and a busy
 * backend does not look at its socket. So the watchdog has each holder look every few seconds.
 * TCP_USER_TIMEOUT will not do, since it also ends a live client that pauses in its reading.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "utils/builtins.h"

#include "backend/process/frontend.h"
#include "backend/process/slot.h"
#include "shared/compat.h"

#define KEEPALIVE_IDLE_S 10
#define KEEPALIVE_INTERVAL_S 5
#define KEEPALIVE_COUNT 6

/*
 * A client has failed to answer after this many TCP probes, or once data has gone unacknowledged
 * for this long.
 */
#define UNANSWERED_PROBES 3
#define UNANSWERED_DATA_MS 1000

/* Linux has had this option since 6.15. An older one refuses it. */
#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif
#define LONGEST_BACKOFF_MS 8000

/*
 * With its backoff capped, the kernel gives up after about 100 s. That would cut a longer silence
 * limit short, so the cap is set only for limits up to this.
 */
#define LONGEST_CAPPED_LIMIT_MS 60000

static bool
read_tcp_info(struct tcp_info *info)
{
	socklen_t size = sizeof(*info);

	return MyProcPort != NULL &&
		   getsockopt(zkl_frontend_socket(), IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

/* Sets a default: any setting of the user's outranks it, and no rollback or RESET undoes it. */
static void
set_default(const char *name, int value)
{
	char text[MAXINT8LEN + 1];

	pg_ltoa(value, text);

	/* Only this action is allowed during a parallel query. */
	set_config_option(name, text, PGC_USERSET, PGC_S_DYNAMIC_DEFAULT, GUC_ACTION_SAVE, true, LOG,
					  false);
}

void
zkl_frontend_watch(void)
{
	struct tcp_info info;

	if (!read_tcp_info(&info))
		return;
	zkl_slot->has_tcp_client = true;
	if (tcp_keepalives_idle != 0 || tcp_keepalives_interval != 0 || tcp_keepalives_count != 0)
		return;
	set_default("tcp_keepalives_idle", KEEPALIVE_IDLE_S);
	set_default("tcp_keepalives_interval", KEEPALIVE_INTERVAL_S);
	set_default("tcp_keepalives_count", KEEPALIVE_COUNT);
}

static int64
read_tcp_option(int name)
{
	int value = 0;
	socklen_t size = sizeof(value);

	(void) getsockopt(zkl_frontend_socket(), IPPROTO_TCP, name, &value, &size);
	return value;
}

/*
 * A client may be silent for as long as the keepalives would take, whoever set them. With
 * TCP_USER_TIMEOUT set there is no limit here, since the kernel decides.
 */
static int64
silence_limit_ms(void)
{
	int64 limit_s = read_tcp_option(TCP_KEEPIDLE) +
					read_tcp_option(TCP_KEEPCNT) * read_tcp_option(TCP_KEEPINTVL);

	return limit_s > 0 && read_tcp_option(TCP_USER_TIMEOUT) == 0 ? limit_s * 1000 : PG_INT64_MAX;
}

/*
 * Silence alone proves nothing: the machine of a client that does not read still answers, but the
 * kernel may ask it only rarely. So probes or data must have gone unanswered too.
 */
static bool
has_stopped_answering(const struct tcp_info *info, int64 limit_ms)
{
	uint32 silence_ms = Min(info->tcpi_last_ack_recv, info->tcpi_last_data_recv);

	return silence_ms >= limit_ms &&
		   (info->tcpi_probes >= UNANSWERED_PROBES ||
			(info->tcpi_unacked > 0 && info->tcpi_last_data_sent < silence_ms &&
			 info->tcpi_last_data_sent >= UNANSWERED_DATA_MS));
}

/* Without a cap, the kernel ends up probing a client that does not read only every two minutes. */
static void
limit_backoff(void)
{
	int longest_ms = LONGEST_BACKOFF_MS;

	(void) setsockopt(zkl_frontend_socket(), IPPROTO_TCP, TCP_RTO_MAX_MS, &longest_ms,
					  sizeof(longest_ms));
}

/* This ends a blocked read or write even where PostgreSQL takes no interrupt. */
static void
hang_up(void)
{
	(void) shutdown(zkl_frontend_socket(), SHUT_RDWR);
}

void
zkl_frontend_check(void)
{
	struct tcp_info info;
	int64 limit_ms;

	if (zkl_slot == NULL || zkl_slot->owner.epoch == ZKL_NO_EPOCH || !read_tcp_info(&info))
		return;
	limit_ms = silence_limit_ms();
	if (info.tcpi_state == TCP_CLOSE || has_stopped_answering(&info, limit_ms))
	{
		hang_up();
		if (!proc_exit_inprogress)
		{
			ClientConnectionLost = true;
			InterruptPending = true;
		}
	}
	else if (info.tcpi_backoff > 0 && limit_ms <= LONGEST_CAPPED_LIMIT_MS)
		limit_backoff();
}

void
zkl_frontend_hang_up_if_full(void)
{
	if (MyProcPort != NULL &&
		poll(&(struct pollfd){.fd = zkl_frontend_socket(), .events = POLLOUT}, 1, 0) == 0)
		hang_up();
}

/*
 * probe.h
 *	  Asks one server, over a connection and a session of its own, whether it has a znode.
 */
#ifndef ZKL_PROBE_H
#define ZKL_PROBE_H

typedef struct ZklProbe ZklProbe;

typedef enum ZklProbeResult
{
	ZKL_PROBE_PENDING,
	ZKL_PROBE_FOUND,
	ZKL_PROBE_NOT_FOUND,
	ZKL_PROBE_FAILED
} ZklProbeResult;

/* The path includes any chroot. */
extern ZklProbe *zkl_probe_start(const char *address, const char *path, int64 now_us);

/* Never waits. A failure's reason goes into ZKL_PROBLEM_SIZE bytes. */
extern ZklProbeResult zkl_probe_run(ZklProbe *probe, int64 now_us, char *problem);

/* When to run a pending one again. */
extern int64 zkl_probe_due_us(const ZklProbe *probe, int64 now_us);

extern void zkl_probe_end(ZklProbe *probe);

#endif

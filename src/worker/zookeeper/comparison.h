/*
 * comparison.h
 *	  Asks one server, over a connection and a session of its own, whether it has a znode.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_COMPARISON_H
#define ZKL_WORKER_ZOOKEEPER_COMPARISON_H

typedef struct ZklComparison ZklComparison;

typedef enum ZklComparisonResult
{
	ZKL_COMPARISON_PENDING,
	ZKL_COMPARISON_FOUND,
	ZKL_COMPARISON_NOT_FOUND,
	ZKL_COMPARISON_FAILED
} ZklComparisonResult;

/* The path includes any chroot. */
extern ZklComparison *zkl_comparison_start(const char *address, const char *path, int64 now_us);

/* Never waits. On failure, writes the reason to problem, which has ZKL_PROBLEM_SIZE bytes. */
extern ZklComparisonResult zkl_comparison_work(ZklComparison *comparison, int64 now_us,
											   char *problem);

/* When zkl_comparison_work is next due for a pending comparison. */
extern int64 zkl_comparison_due_us(const ZklComparison *comparison, int64 now_us);

extern void zkl_comparison_end(ZklComparison *comparison);

#endif

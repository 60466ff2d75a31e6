/*
 * pending_call.h
 *	  What the files that send calls over the session's handle have in common.
 */
#ifndef ZKL_WORKER_ZOOKEEPER_PENDING_CALL_H
#define ZKL_WORKER_ZOOKEEPER_PENDING_CALL_H

#include "worker/zookeeper/handle.h"

#define ZKL_FULL_PATH_SIZE (ZKL_ROOT_MAX + ZKL_PATH_SIZE)

typedef struct ZklPendingCall
{
	ZklCallback callback;
	void *argument;
	int count; /* ops in a multi; the C client writes their results into what follows */
	zoo_op_result_t results[FLEXIBLE_ARRAY_MEMBER];
} ZklPendingCall;

extern ZklHandle zkl_client_handle;
extern char zkl_client_chroot[ZKL_ROOT_MAX + 1];

extern bool zkl_client_is_connected(void);

/* Returns the path with the chroot before it. The buffer has ZKL_FULL_PATH_SIZE bytes. */
extern const char *zkl_client_full_path(const char *path, char *buffer);
extern int zkl_client_create_mode(ZklVerb verb);
extern struct ACL_vector *zkl_client_new_acl(void);

/*
 * To send a call, pass the result of zkl_pending_add to the C client as the context, and then give
 * the C client's return code to zkl_pending_sent.
 */
extern ZklPendingCall *zkl_pending_add(ZklCallback callback, void *argument, int count, Size extra);
extern void zkl_pending_sent(int code, ZklPendingCall *pending);

/*
 * zkl_pending_complete calls the callback and frees the pending call. The other two are completion
 * functions for the C client, which do the same.
 */
extern void zkl_pending_complete(int code, const void *context, const struct Stat *stat,
								 ZklReply reply);
extern void zkl_pending_on_done(int code, const void *context);
extern void zkl_pending_on_created(int code, const char *path, const struct Stat *stat,
								   const void *context);

#endif

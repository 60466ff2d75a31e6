/*
 * root.c
 *	  Has the worker make the current root fit for use.
 */
#include "postgres.h"

#include "backend/lock/errors.h"
#include "backend/zookeeper/call.h"
#include "backend/zookeeper/root.h"
#include "shared/settings.h"
#include "shared/state.h"

void
zkl_root_restore(void)
{
	ZklReply reply = zkl_call_repeat(ZKL_CALL_PREPARE_ROOT, &(ZklOp){.path = zkl_settings.root});

	if (reply.status != ZKL_OK)
		zkl_error_unfit_root(reply.status, zkl_settings.root, reply.data);
}

void
zkl_root_require(void)
{
	static char fit_root[ZKL_ROOT_MAX + 1] = "none";
	static uint32 fit_generation;
	uint32 generation = zkl_shared->roots_generation;

	zkl_settings_require_usable();
	if (generation == fit_generation && strcmp(fit_root, zkl_settings.root) == 0)
		return;
	if (!zkl_root_is_known(zkl_settings.root))
		zkl_root_restore();
	strlcpy(fit_root, zkl_settings.root, sizeof(fit_root));
	fit_generation = generation;
}

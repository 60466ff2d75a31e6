/*
 * root.c
 *	  Has the worker make the current root fit for use, and words why it cannot.
 */
#include "postgres.h"

#include "backend/arguments.h"
#include "backend/errand.h"
#include "backend/errors.h"
#include "backend/root.h"
#include "shared/settings.h"
#include "shared/state.h"

void
zkl_root_restore(void)
{
	ZklAnswer answer =
		zkl_errand_repeat(ZKL_ERRAND_PREPARE_ROOT, &(ZklCommand){.path = zkl_settings.root});

	if (answer.status == ZKL_NODE_EXISTS)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("zklock root \"%s\" is nested with root \"%s\"",
					   zkl_text_for_message(zkl_settings.root, zkl_settings.root_len),
					   zkl_text_for_message(answer.data, answer.data_len)),
				errhint("Set \"zklock.root\" so that neither is inside the other. If the other is "
						"out of use, delete its child \"%s\".",
						ZKL_RECORDS));
	if (answer.status == ZKL_NO_NODE)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("the chroot in \"zklock.hosts\" does not exist in ZooKeeper"),
				errhint("Create that znode, or move the path into \"zklock.root\"."));
	if (answer.status != ZKL_OK)
		zkl_error_rejected(answer.status, zkl_settings.root);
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

/*
 * acl_call.c
 *	  Chooses the ACL of a new znode, and reads and writes the ACLs of existing znodes.
 */
#include "postgres.h"

#include "shared/settings.h"
#include "worker/zookeeper/pending_call.h"

/*
 * With credentials, the ACL names our digest alone, once that is known. ZooKeeper's creator ACL
 * would also admit the certificate of a TLS tunnel, and so everybody who uses the tunnel.
 */
struct ACL_vector *
zkl_client_new_acl(void)
{
	static struct ACL digest = {.id.scheme = "digest"};
	static struct ACL_vector digest_only = {1, &digest};

	if (!zkl_settings_has_auth())
		return &ZOO_OPEN_ACL_UNSAFE;
	digest.perms = ZOO_PERM_ALL;
	digest.id.id = zkl_saved->identity;
	return zkl_saved->identity[0] != '\0' ? &digest_only : &ZOO_CREATOR_ALL_ACL;
}

void
zkl_client_create_as_creator(const char *path, ZklCallback callback, void *argument)
{
	char buffer[ZKL_FULL_PATH_SIZE];
	ZklPendingCall *pending = zkl_pending_add(callback, argument, 0, 0);

	zkl_pending_sent(
		!zkl_client_is_connected()
			? ZINVALIDSTATE
			: zoo_acreate2(zkl_client_handle.zk, zkl_client_full_path(path, buffer), NULL, 0,
						   zkl_settings_has_auth() ? &ZOO_CREATOR_ALL_ACL : zkl_client_new_acl(),
						   ZOO_EPHEMERAL, zkl_pending_on_created, pending),
		pending);
}

static void
on_acl(int code, struct ACL_vector *entries, struct Stat *stat, const void *context)
{
	ZklAcl summary = {.version = stat != NULL ? stat->aversion : 0};

	for (int i = 0; code == ZOK && i < entries->count; i++)
	{
		const struct ACL *entry = &entries->data[i];
		bool allows_all = entry->perms == ZOO_PERM_ALL;

		if (allows_all && summary.digest == NULL && strcmp(entry->id.scheme, "digest") == 0)
			summary.digest = entry->id.id;
		else if (allows_all && !summary.has_certificate && strcmp(entry->id.scheme, "x509") == 0)
			summary.has_certificate = true;
		else
			summary.has_others = true;
	}
	zkl_pending_complete(code, context, stat, (ZklReply){.acl = summary});
}

void
zkl_client_read_acl(const char *path, ZklCallback callback, void *argument)
{
	char buffer[ZKL_FULL_PATH_SIZE];
	ZklPendingCall *pending = zkl_pending_add(callback, argument, 0, 0);

	zkl_pending_sent(!zkl_client_is_connected()
						 ? ZINVALIDSTATE
						 : zoo_aget_acl(zkl_client_handle.zk, zkl_client_full_path(path, buffer),
										on_acl, pending),
					 pending);
}

void
zkl_client_write_acl(const char *path, int version, ZklCallback callback, void *argument)
{
	char buffer[ZKL_FULL_PATH_SIZE];
	ZklPendingCall *pending = zkl_pending_add(callback, argument, 0, 0);

	zkl_pending_sent(!zkl_client_is_connected()
						 ? ZINVALIDSTATE
						 : zoo_aset_acl(zkl_client_handle.zk, zkl_client_full_path(path, buffer),
										version, zkl_client_new_acl(), zkl_pending_on_done,
										pending),
					 pending);
}

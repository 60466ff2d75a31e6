/*
 * settings.h
 *	  The zklock.* settings, as this process sees them.
 */
#ifndef ZKL_SHARED_SETTINGS_H
#define ZKL_SHARED_SETTINGS_H

#include "core/format/hosts.h"

typedef struct ZklSettings
{
	ZklHosts hosts;
	const char *hosts_problem;
	char root[ZKL_ROOT_MAX + 1];
	int root_len;
	const char *root_problem;
	char *auth;
	int session_timeout_ms;
	int connect_timeout_ms;
	int max_hold_time_ms;
	int linger_ms;
	int max_locks;
	bool fair;
	bool wait_for_replication;
} ZklSettings;

extern ZklSettings zkl_settings;

extern void zkl_settings_define(void);

/* Raises an error unless the settings allow a call to ZooKeeper. */
extern void zkl_settings_require_usable(void);

extern bool zkl_settings_has_auth(void);

/* Writes ZKL_INSTANCE_NAME_SIZE bytes at most. */
extern void zkl_settings_instance_name(char *name);

#endif

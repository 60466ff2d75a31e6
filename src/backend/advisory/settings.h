/*
 * settings.h
 *	  zklock.advisory_locks and zklock.advisory_namespace.
 */
#ifndef ZKL_BACKEND_ADVISORY_SETTINGS_H
#define ZKL_BACKEND_ADVISORY_SETTINGS_H

#define ZKL_ADVISORY_NAMESPACE_MAX 200

typedef enum ZklAdvisoryReach
{
	ZKL_ADVISORY_LOCAL,
	ZKL_ADVISORY_CLUSTER,
	ZKL_ADVISORY_MALFORMED /* in the configuration file; every call then fails */
} ZklAdvisoryReach;

extern ZklAdvisoryReach zkl_advisory_reach;

/* The callback runs each time that the setting stops being "local", and must not throw. */
extern void zkl_advisory_settings_define(void (*on_leaving_local)(void));

/* Raises an error if either setting is malformed. */
extern void zkl_advisory_settings_require_usable(void);

/* Raises an error if ALTER DATABASE or ALTER ROLE has set a reach that this backend lacks. */
extern void zkl_advisory_settings_require_current(void);

/* In the database's encoding. Valid until the setting changes. */
extern const char *zkl_advisory_namespace(void);

#endif

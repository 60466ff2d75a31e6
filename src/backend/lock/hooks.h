/*
 * hooks.h
 *	  Follows the backend's transactions and statements.
 */
#ifndef ZKL_BACKEND_LOCK_HOOKS_H
#define ZKL_BACKEND_LOCK_HOOKS_H

/* For work that is done under transaction locks, and so has to end before they are released. */
typedef struct ZklTransactionCallbacks
{
	/* Called after the lease check and before any foreign server commits; possibly twice. */
	void (*before_commit)(bool is_prepare);

	/* None of these may throw. One rollback can cover several levels, from this one down. */
	void (*after_transaction)(bool has_committed);
	void (*after_savepoint_start)(void);
	void (*after_savepoint_release)(int nest_level);
	void (*after_savepoint_rollback)(int nest_level);
	void (*on_report)(const ErrorData *error);
} ZklTransactionCallbacks;

extern void zkl_hooks_install(void);

/* Called at a backend's first use of zklock, so that other backends pay next to nothing. */
extern void zkl_hooks_register_callbacks(void);

/* The callbacks stay in force until the current transaction ends. */
extern void zkl_hooks_follow_transaction(const ZklTransactionCallbacks *callbacks);

/* Passes an error or a notice that is about to be reported to the on_report callback. */
extern void zkl_hooks_report(const ErrorData *error);

#endif

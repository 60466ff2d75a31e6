/*
 * hooks.h
 *	  Follows the backend's transactions and statements.
 */
#ifndef ZKL_BACKEND_LOCK_HOOKS_H
#define ZKL_BACKEND_LOCK_HOOKS_H

/* For work that is done under transaction locks, and so has to end before they are released. */
typedef struct ZklTransactionCallbacks
{
	/* With the lease checked, and before any foreign server commits. It may be called twice. */
	void (*before_commit)(bool is_prepare);

	/* None of these may throw. One rollback can cover several levels, from this one down. */
	void (*after_transaction)(bool has_committed);
	void (*after_savepoint_start)(void);
	void (*after_savepoint_release)(int nest_level);
	void (*after_savepoint_rollback)(int nest_level);
	void (*on_report)(const ErrorData *error);
} ZklTransactionCallbacks;

extern void zkl_hooks_install(void);

/* Left until a backend uses zklock, so that the others' transactions pay next to nothing. */
extern void zkl_hooks_register_callbacks(void);

/* They last until the current transaction ends. */
extern void zkl_hooks_follow_transaction(const ZklTransactionCallbacks *callbacks);

/* Passes on an error or a notice that is about to be reported. */
extern void zkl_hooks_report(const ErrorData *error);

#endif

/*
 * hooks.h
 *	  Follows the backend's transactions and utility statements.
 */
#ifndef ZKL_HOOKS_H
#define ZKL_HOOKS_H

extern void zkl_hooks_install(void);

/* Left until a backend uses zklock, so that the others' transactions pay nothing. */
extern void zkl_hooks_register_callbacks(void);

#endif

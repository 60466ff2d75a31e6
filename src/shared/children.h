/*
 * children.h
 *	  The processes that a backend has started.
 */
#ifndef ZKL_SHARED_CHILDREN_H
#define ZKL_SHARED_CHILDREN_H

/*
 * Kills every process in the backend's Unix session, except the backend and the caller. Waits for
 * nothing, and never throws.
 */
extern void zkl_children_kill(pid_t backend);

#endif

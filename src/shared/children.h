/*
 * children.h
 *	  The processes that a backend has started.
 */
#ifndef ZKL_SHARED_CHILDREN_H
#define ZKL_SHARED_CHILDREN_H

/* Kills all processes in the backend's session, but it and the caller. Waits for nothing, and never
 * throws. */
extern void zkl_children_kill(pid_t backend);

#endif

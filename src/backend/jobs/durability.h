/*
 * durability.h
 *	  Whether a commit is as durable as the server promises.
 */
#ifndef ZKL_BACKEND_JOBS_DURABILITY_H
#define ZKL_BACKEND_JOBS_DURABILITY_H

/*
 * For a transaction that has just committed: false if its wait for a standby was cut short. Never
 * throws.
 */
extern bool zkl_own_commit_is_durable(void);

/* Do the synchronous standbys have all that is committed here? It gives them a moment to say so. */
extern bool zkl_all_commits_are_durable(void);

#endif

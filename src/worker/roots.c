/*
 * roots.c
 *	  Creates a root and its records node, unless it nests with another root.
 *
 * A root is known by its records node. One inside another would have its locks' directories taken
 * for tickets. We look for one above it, and directly below it when it is new.
 */
#include "postgres.h"

#include "shared/settings.h"
#include "shared/state.h"
#include "worker/roots.h"

#define CHILDREN_CHECKED 1000

typedef enum Stage
{
	LOOK_ABOVE,
	LOOK_BELOW,
	CREATE,
	FINISH
} Stage;

typedef struct Preparation
{
	ZklCallback callback;
	void *argument;
	Stage next_stage;
	int unanswered;
	bool exists;
	ZklAnswer outcome;
	char root[ZKL_ROOT_MAX + 1];
	char other[ZKL_ROOT_MAX + 1];
} Preparation;

typedef struct Probe
{
	Preparation *preparation;
	char root[ZKL_ROOT_MAX + 1];
} Probe;

static void advance(Preparation *preparation);

static void
note_nesting(Preparation *preparation, const char *other)
{
	strlcpy(preparation->other, other[0] ? other : "/", sizeof(preparation->other));
	preparation->outcome.status = ZKL_NODE_EXISTS;
	preparation->outcome.data = preparation->other;
	preparation->outcome.data_len = (int) strlen(preparation->other);
}

static void
note_answer(Preparation *preparation, const ZklAnswer *answer)
{
	preparation->outcome.lost |= answer->lost;
	if (--preparation->unanswered == 0)
		advance(preparation);
}

static void
ask(Preparation *preparation, ZklVerb verb, const char *root, const char *suffix,
	ZklCallback callback, void *argument)
{
	char path[ZKL_ROOT_MAX + sizeof("/" ZKL_RECORDS)];

	snprintf(path, sizeof(path), "%s%s", root, suffix);
	preparation->unanswered++;
	zkl_client_send(&(ZklCommand){.verb = verb, .path = path}, NULL, callback, argument);
}

static void
on_probed(const ZklResponse *response, void *argument)
{
	Probe *probe = argument;
	Preparation *preparation = probe->preparation;

	if (!response->answer.lost && response->answer.status == ZKL_OK)
	{
		if (strcmp(probe->root, preparation->root) == 0)
			preparation->exists = true;
		else
			note_nesting(preparation, probe->root);
	}
	pfree(probe);
	note_answer(preparation, &response->answer);
}

static void
probe(Preparation *preparation, const char *root)
{
	Probe *probe = palloc(sizeof(Probe));

	probe->preparation = preparation;
	strlcpy(probe->root, root, sizeof(probe->root));
	ask(preparation, ZKL_VERB_EXISTS, root, "/" ZKL_RECORDS, on_probed, probe);
}

static void
on_listed(const ZklResponse *response, void *argument)
{
	Preparation *preparation = argument;

	for (int i = 0; i < Min(response->answer.child_count, CHILDREN_CHECKED); i++)
	{
		char child[ZKL_ROOT_MAX + 1];

		if (snprintf(child, sizeof(child), "%s/%s", preparation->root, response->children[i]) <=
			ZKL_ROOT_MAX)
			probe(preparation, child);
	}
	note_answer(preparation, &response->answer);
}

/* Only the last create's outcome counts: an ancestor may exist and yet be closed to us. */
static void
on_created(const ZklResponse *response, void *argument)
{
	Preparation *preparation = argument;
	ZklStatus status = response->answer.status;

	if (status != ZKL_NO_NODE || preparation->outcome.status == ZKL_OK)
		preparation->outcome.status = status == ZKL_NODE_EXISTS ? ZKL_OK : status;
	note_answer(preparation, &response->answer);
}

static void
create(Preparation *preparation, const char *path)
{
	if (path[0] != '\0')
		ask(preparation, ZKL_VERB_CREATE, path, "", on_created, preparation);
}

/* From the top, which is "", down to the root itself. */
static void
each_ancestor(Preparation *preparation, void (*visit)(Preparation *, const char *))
{
	char ancestor[ZKL_ROOT_MAX + 1];
	size_t len = strlen(preparation->root);

	for (size_t end = 0; end <= len; end++)
	{
		if (end < len && preparation->root[end] != '/')
			continue;
		strlcpy(ancestor, preparation->root, end + 1);
		visit(preparation, ancestor);
	}
}

static void
remember(const char *root)
{
	ZklStatusBoard *status = &zkl_shared->status;

	if (zkl_root_is_known(root))
		return;
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	strlcpy(status->roots[status->roots_added++ % ZKL_KNOWN_ROOTS], root, ZKL_ROOT_MAX + 1);
	LWLockRelease(zkl_shared->status_lock);
}

static void
finish(Preparation *preparation)
{
	if (!preparation->outcome.lost && preparation->outcome.status == ZKL_OK)
		remember(preparation->root);
	preparation->callback(&(ZklResponse){.answer = preparation->outcome}, preparation->argument);
	pfree(preparation);
}

static void
advance(Preparation *preparation)
{
	bool is_settled =
		preparation->exists || preparation->outcome.lost || preparation->outcome.status != ZKL_OK;

	/* Held while asking, since a lost connection answers on the spot. */
	preparation->unanswered = 1;
	switch (is_settled ? FINISH : preparation->next_stage++)
	{
		case LOOK_ABOVE:
			each_ancestor(preparation, probe);
			break;
		case LOOK_BELOW:
			ask(preparation, ZKL_VERB_LIST, preparation->root, "", on_listed, preparation);
			break;
		case CREATE:
			each_ancestor(preparation, create);
			ask(preparation, ZKL_VERB_CREATE, preparation->root, "/" ZKL_RECORDS, on_created,
				preparation);
			break;
		case FINISH:
			finish(preparation);
			return;
	}
	note_answer(preparation, &(ZklAnswer){0});
}

void
zkl_roots_prepare(const char *root, ZklCallback callback, void *argument)
{
	Preparation *preparation = palloc0(sizeof(Preparation));

	preparation->callback = callback;
	preparation->argument = argument;
	strlcpy(preparation->root, root, sizeof(preparation->root));

	/* The server-wide root comes first, even before it is used. */
	if (zkl_settings.root_problem == NULL && zkl_roots_nest(root, zkl_settings.root))
		note_nesting(preparation, zkl_settings.root);
	advance(preparation);
}

void
zkl_roots_forget(void)
{
	LWLockAcquire(zkl_shared->status_lock, LW_EXCLUSIVE);
	zkl_shared->status.roots_added = 0;
	zkl_shared->roots_generation++;
	LWLockRelease(zkl_shared->status_lock);
}

/*
 * list.h
 *	  An intrusive, circular, doubly linked list. An unlinked link points at itself.
 */
#ifndef ZKL_CORE_LIST_H
#define ZKL_CORE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct ZklLink
{
	struct ZklLink *prev;
	struct ZklLink *next;
} ZklLink;

#define ZKL_CONTAINER(type, field, link) ((type *) ((char *) (link) -offsetof(type, field)))

/* NOLINTBEGIN(bugprone-macro-parentheses): a type or a declared name cannot be in parentheses */

/* For types whose first field is their link. The body may unlink or free the current item. */
#define ZKL_EACH(type, item, head)                                                                 \
	for (type *item = (type *) (head)->next, *item##_next = (type *) ((ZklLink *) item)->next;     \
		 (ZklLink *) item != (head);                                                               \
		 item = item##_next, item##_next = (type *) ((ZklLink *) item)->next)

#define ZKL_EACH_BACKWARDS(type, item, head)                                                       \
	for (type *item = (type *) (head)->prev, *item##_prev = (type *) ((ZklLink *) item)->prev;     \
		 (ZklLink *) item != (head);                                                               \
		 item = item##_prev, item##_prev = (type *) ((ZklLink *) item)->prev)

/* NOLINTEND(bugprone-macro-parentheses) */

static inline void
zkl_list_init(ZklLink *link)
{
	link->prev = link;
	link->next = link;
}

static inline bool
zkl_list_is_empty(const ZklLink *head)
{
	return head->next == head;
}

static inline bool
zkl_list_is_linked(const ZklLink *link)
{
	return link->next != link;
}

static inline void
zkl_list_remove(ZklLink *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	zkl_list_init(link);
}

/* Moves the link to the end of the list, from wherever it was. */
static inline void
zkl_list_append(ZklLink *head, ZklLink *link)
{
	zkl_list_remove(link);
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

#endif

/*
 * cluster_snapshot.c
 *	  Encodes and reads snapshots, and sorts their entries into queues.
 *
 * This is a stored format, and anybody may have written the input.
 */
#include <limits.h>
#include <stdlib.h>

#include "core/format/name.h"
#include "core/peers/cluster_snapshot.h"

#define TAG_INSTANCE 'I'
#define TAG_LOCK 'L'
#define TAG_BACKEND 'B'
#define TAG_ENTRY 'R'
#define TAG_POSTGRES_WAIT 'H'

#define FLAG_GRANTED 1
#define FLAG_SLEEPS 2
#define FLAG_ALONE 4

#define ORDER_BY(a, b)                                                                             \
	if ((a) != (b))                                                                                \
	return (a) < (b) ? -1 : 1

ZklFrame
zkl_snapshot_instance_frame(const ZklInstance *instance)
{
	ZklFrame frame = {
		TAG_INSTANCE, {instance->session, instance->answered}, {instance->name, instance->release}};

	memcpy(&frame.numbers[2], instance->counters, sizeof(instance->counters));
	return frame;
}

ZklFrame
zkl_snapshot_lock_frame(const ZklEntry *entry)
{
	return (ZklFrame){TAG_LOCK, {0}, {entry->root, entry->name}};
}

ZklFrame
zkl_snapshot_backend_frame(const ZklBackend *backend)
{
	return (ZklFrame){TAG_BACKEND,
					  {backend->pid, backend->role},
					  {backend->user, backend->database, backend->application}};
}

ZklFrame
zkl_snapshot_entry_frame(const ZklEntry *entry)
{
	int flags = (entry->granted ? FLAG_GRANTED : 0) | (entry->sleeps ? FLAG_SLEEPS : 0) |
				(entry->alone ? FLAG_ALONE : 0);

	return (ZklFrame){TAG_ENTRY,
					  {entry->id, entry->sequence, entry->since, entry->mode, entry->permits, flags,
					   entry->counts[0], entry->counts[1], entry->terminated_at},
					  {entry->ticket, entry->upstream}};
}

ZklFrame
zkl_snapshot_postgres_wait_frame(const ZklPostgresWait *wait)
{
	return (ZklFrame){TAG_POSTGRES_WAIT, {wait->pid, wait->blocker, wait->since}, {wait->what}};
}

static bool
is_pid(uint64_t number)
{
	return number > 0 && number <= INT_MAX;
}

/*
 * Takes the next frame, if its values are in range and the frames that it depends on came before.
 * "seen" records the tags read so far; a new instance forgets the lock and the backend.
 */
static bool
read_valid_frame(ZklText *data, ZklFrame *frame, bool *seen)
{
	const uint64_t *numbers = frame->numbers;

	if (!zkl_frame_read(data, frame) || (frame->tag != TAG_INSTANCE && !seen[TAG_INSTANCE]))
		return false;
	seen[(unsigned char) frame->tag] = true;
	switch (frame->tag)
	{
		case TAG_INSTANCE:
			seen[TAG_LOCK] = seen[TAG_BACKEND] = false;
			return true;
		case TAG_LOCK:
			return frame->texts[0].len <= ZKL_ROOT_MAX && frame->texts[1].len > 0 &&
				   frame->texts[1].len <= ZKL_NAME_MAX;
		case TAG_BACKEND:
			return is_pid(numbers[0]);
		case TAG_ENTRY:
			return seen[TAG_LOCK] && seen[TAG_BACKEND] && numbers[3] <= ZKL_PERMIT &&
				   numbers[4] <= ZKL_PERMITS_MAX;
		case TAG_POSTGRES_WAIT:
			return is_pid(numbers[0]) && is_pid(numbers[1]);
		default:
			return true; /* a tag of a later release */
	}
}

bool
zkl_snapshot_is_valid(ZklText data, uint64_t session)
{
	bool seen[UCHAR_MAX + 1] = {0};
	ZklFrame frame;

	if (!read_valid_frame(&data, &frame, seen) || frame.numbers[0] != session)
		return false;
	while (data.len > 0)
		if (!read_valid_frame(&data, &frame, seen) || frame.tag == TAG_INSTANCE)
			return false;
	return true;
}

static ZklClusterSnapshot
count_frames(ZklText data)
{
	bool seen[UCHAR_MAX + 1] = {0};
	ZklClusterSnapshot counts = {0};
	ZklFrame frame;

	while (read_valid_frame(&data, &frame, seen))
	{
		counts.instance_count += frame.tag == TAG_INSTANCE;
		counts.entry_count += frame.tag == TAG_ENTRY;
		counts.postgres_wait_count += frame.tag == TAG_POSTGRES_WAIT;
	}
	return counts;
}

size_t
zkl_cluster_snapshot_size(ZklText data)
{
	ZklClusterSnapshot counts = count_frames(data);

	return counts.instance_count * sizeof(ZklInstance) + counts.entry_count * sizeof(ZklEntry) +
		   counts.postgres_wait_count * sizeof(ZklPostgresWait);
}

static void
read_entry(const ZklFrame *frame, ZklEntry *entry)
{
	const uint64_t *numbers = frame->numbers;

	entry->id = numbers[0];
	entry->sequence = (int64_t) numbers[1];
	entry->since = (int64_t) numbers[2];
	entry->mode = (ZklMode) numbers[3];
	entry->permits = (int) numbers[4];
	entry->granted = numbers[5] & FLAG_GRANTED;
	entry->sleeps = !entry->granted && (numbers[5] & FLAG_SLEEPS);
	entry->alone = numbers[5] & FLAG_ALONE;
	entry->counts[0] = (uint32_t) numbers[6];
	entry->counts[1] = (uint32_t) numbers[7];
	entry->terminated_at = (int64_t) numbers[8];
	entry->ticket = frame->texts[0];
	entry->upstream = frame->texts[1];
}

void
zkl_cluster_snapshot_read(ZklClusterSnapshot *cluster, ZklText data, void *memory)
{
	bool seen[UCHAR_MAX + 1] = {0};
	ZklClusterSnapshot counts = count_frames(data);
	ZklEntry entry = {0};
	ZklFrame frame;
	const uint64_t *numbers = frame.numbers;
	const ZklText *texts = frame.texts;

	*cluster = (ZklClusterSnapshot){.instances = memory};
	cluster->entries = (ZklEntry *) (cluster->instances + counts.instance_count);
	cluster->postgres_waits = (ZklPostgresWait *) (cluster->entries + counts.entry_count);
	while (read_valid_frame(&data, &frame, seen))
	{
		if (frame.tag == TAG_INSTANCE)
		{
			ZklInstance *instance = &cluster->instances[cluster->instance_count++];

			*instance = (ZklInstance){.session = numbers[0],
									  .answered = numbers[1],
									  .name = texts[0],
									  .release = texts[1]};
			memcpy(instance->counters, &numbers[2], sizeof(instance->counters));
			entry.instance = instance;
		}
		else if (frame.tag == TAG_LOCK)
		{
			entry.root = texts[0];
			entry.name = texts[1];
		}
		else if (frame.tag == TAG_BACKEND)
			entry.backend =
				(ZklBackend){(int) numbers[0], (uint32_t) numbers[1], texts[0], texts[1], texts[2]};
		else if (frame.tag == TAG_ENTRY)
		{
			read_entry(&frame, &entry);
			cluster->entries[cluster->entry_count++] = entry;
		}
		else if (frame.tag == TAG_POSTGRES_WAIT)
			cluster->postgres_waits[cluster->postgres_wait_count++] = (ZklPostgresWait){
				entry.instance, (int) numbers[0], (int) numbers[1], (int64_t) numbers[2], texts[0]};
	}
}

static int
compare_locks(const void *left, const void *right)
{
	const ZklEntry *a = left;
	const ZklEntry *b = right;
	int order = zkl_text_compare(a->root, b->root);

	return order != 0 ? order : zkl_text_compare(a->name, b->name);
}

static int
compare_entries(const void *left, const void *right)
{
	const ZklEntry *a = left;
	const ZklEntry *b = right;
	int order = compare_locks(a, b);

	ORDER_BY(order, 0);
	ORDER_BY(b->granted, a->granted);
	ORDER_BY(a->sequence, b->sequence);
	ORDER_BY(a->instance->session, b->instance->session);
	ORDER_BY(a->id, b->id);
	ORDER_BY(a->mode, b->mode);
	return 0;
}

static int
compare_postgres_waits(const void *left, const void *right)
{
	const ZklPostgresWait *a = left;
	const ZklPostgresWait *b = right;

	ORDER_BY(a->instance->session, b->instance->session);
	ORDER_BY(a->pid, b->pid);
	ORDER_BY(a->since, b->since);
	ORDER_BY(a->blocker, b->blocker);
	return 0;
}

static void
index_queues(ZklClusterSnapshot *cluster)
{
	int head = 0;
	int first_waiter = 0;
	int first_exclusive_waiter = -1;

	for (int i = 0; i < cluster->entry_count; i++)
	{
		ZklEntry *entry = &cluster->entries[i];

		if (compare_locks(entry, &cluster->entries[head]) != 0)
		{
			head = first_waiter = i;
			first_exclusive_waiter = -1;
		}
		first_waiter += entry->granted;
		entry->head = head;
		entry->first_waiter = first_waiter;
		entry->first_exclusive_waiter = first_exclusive_waiter;
		if (!entry->granted && entry->mode == ZKL_EXCLUSIVE && entry->upstream.len == 0 &&
			first_exclusive_waiter < 0)
			first_exclusive_waiter = i;
	}
}

void
zkl_cluster_snapshot_sort(ZklClusterSnapshot *cluster)
{
	qsort(cluster->entries, cluster->entry_count, sizeof(ZklEntry), compare_entries);
	qsort(cluster->postgres_waits, cluster->postgres_wait_count, sizeof(ZklPostgresWait),
		  compare_postgres_waits);
	index_queues(cluster);
}

const ZklEntry *
zkl_cluster_snapshot_find_head(const ZklClusterSnapshot *cluster, ZklText root, ZklText name)
{
	const ZklEntry *found = bsearch(&(ZklEntry){.root = root, .name = name}, cluster->entries,
									cluster->entry_count, sizeof(ZklEntry), compare_locks);

	return found != NULL ? &cluster->entries[found->head] : NULL;
}

/* Keeps the items that are also among the sorted others. Returns how many remain. */
static int
intersect(void *items, int count, const void *others, int other_count, size_t size,
		  int (*compare)(const void *, const void *))
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (bsearch((char *) items + i * size, others, other_count, size, compare) != NULL)
			memmove((char *) items + kept++ * size, (char *) items + i * size, size);
	return kept;
}

void
zkl_cluster_snapshot_confirm(ZklClusterSnapshot *cluster, const ZklClusterSnapshot *earlier)
{
	cluster->entry_count = intersect(cluster->entries, cluster->entry_count, earlier->entries,
									 earlier->entry_count, sizeof(ZklEntry), compare_entries);
	cluster->postgres_wait_count =
		intersect(cluster->postgres_waits, cluster->postgres_wait_count, earlier->postgres_waits,
				  earlier->postgres_wait_count, sizeof(ZklPostgresWait), compare_postgres_waits);
	index_queues(cluster);
}

static bool
conflicts(const ZklEntry *a, const ZklEntry *b)
{
	bool is_one_backend =
		a->instance == b->instance && a->backend.pid == b->backend.pid && a->backend.pid != 0;

	return !is_one_backend && (a->mode != ZKL_SHARED || b->mode != ZKL_SHARED);
}

const ZklEntry *
zkl_cluster_snapshot_next_blocker(const ZklClusterSnapshot *cluster, const ZklEntry *waiter,
								  int *cursor)
{
	while (waiter->head + *cursor <= waiter->first_waiter)
	{
		int place = waiter->head + (*cursor)++;

		if (place == waiter->first_waiter)
			place = waiter->first_exclusive_waiter;
		if (place >= 0 && conflicts(waiter, &cluster->entries[place]))
			return &cluster->entries[place];
	}
	return NULL;
}

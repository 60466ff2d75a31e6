/*
 * servers.c
 *	  Picks the servers in turn, and resolves their names in the background.
 *
 * Each visit to a host starts a new look-up, and uses the addresses from the last look-up that
 * finished. So a slow or dead resolver delays neither the worker's loop nor a reconnect to a known
 * server.
 */
#include "postgres.h"

#include <netdb.h>

#include "worker/zookeeper/servers.h"

#define MAX_ADDRESSES 16

typedef struct Entry
{
	/* The resolver's threads use these three while is_resolving. */
	struct gaicb lookup;
	struct addrinfo hints;
	char name[ZKL_HOST_NAME_SIZE];
	bool is_resolving;

	int failure;	  /* of the last look-up */
	bool is_reported; /* has zkl_servers_next returned that failure? */
	int address_count;
	unsigned visits;
	char addresses[MAX_ADDRESSES][NI_MAXHOST / 8];
} Entry;

static ZklHosts configured;
static Entry entries[ZKL_HOSTS_MAX];
static unsigned next_index;

bool
zkl_servers_configure(const ZklHosts *hosts)
{
	if (zkl_hosts_equal(hosts, &configured))
		return false;
	configured = *hosts;

	/* Instances that start together spread over the ensemble. */
	next_index = (unsigned) zkl_now_us();
	for (int i = 0; i < ZKL_HOSTS_MAX; i++)
	{
		entries[i].address_count = 0;
		entries[i].failure = 0;
		entries[i].visits = next_index;
	}
	return true;
}

int
zkl_servers_count(void)
{
	return configured.count;
}

static void
keep_addresses(Entry *entry, const struct addrinfo *found)
{
	for (entry->address_count = 0; found && entry->address_count < MAX_ADDRESSES;
		 found = found->ai_next)
		entry->address_count +=
			getnameinfo(found->ai_addr, found->ai_addrlen, entry->addresses[entry->address_count],
						sizeof(entry->addresses[0]), NULL, 0, NI_NUMERICHOST) == 0;
}

static void
collect(Entry *entry, const ZklHost *host)
{
	int code = entry->is_resolving ? gai_error(&entry->lookup) : EAI_INPROGRESS;

	if (code == EAI_INPROGRESS)
		return;
	entry->is_resolving = false;

	/* The hosts may have been reloaded meanwhile. */
	if (strcmp(entry->name, host->name) == 0)
	{
		entry->failure = code;
		entry->is_reported = false;
		if (code == 0)
			keep_addresses(entry, entry->lookup.ar_result);
	}
	if (code == 0)
		freeaddrinfo(entry->lookup.ar_result);
}

static void
resolve(Entry *entry, const ZklHost *host)
{
	struct addrinfo numeric = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
	struct gaicb *lookup = &entry->lookup;
	struct addrinfo *found;

	if (getaddrinfo(host->name, NULL, &numeric, &found) == 0)
	{
		keep_addresses(entry, found);
		freeaddrinfo(found);
	}
	else if (!entry->is_resolving)
	{
		strlcpy(entry->name, host->name, sizeof(entry->name));
		entry->hints = (struct addrinfo){.ai_socktype = SOCK_STREAM};
		*lookup = (struct gaicb){.ar_name = entry->name, .ar_request = &entry->hints};
		entry->is_resolving = getaddrinfo_a(GAI_NOWAIT, &lookup, 1, NULL) == 0;
	}
}

static void
describe(ZklServer *server, int index, unsigned address)
{
	const ZklHost *host = &configured.hosts[index];
	const Entry *entry = &entries[index];

	*server = (ZklServer){0};
	snprintf(server->label, sizeof(server->label), strchr(host->name, ':') ? "[%s]:%d" : "%s:%d",
			 host->name, host->port);
	if (entry->address_count > 0)
		snprintf(server->address, sizeof(server->address), "%s:%d",
				 entry->addresses[address % entry->address_count], host->port);
	else
		strlcpy(server->problem,
				entry->failure != 0 ? gai_strerror(entry->failure)
									: "the name is still being resolved",
				sizeof(server->problem));
}

bool
zkl_servers_next(ZklServer *server)
{
	for (int visited = 0; visited < configured.count; visited++)
	{
		int index = (int) (next_index++ % configured.count);
		Entry *entry = &entries[index];

		collect(entry, &configured.hosts[index]);
		resolve(entry, &configured.hosts[index]);
		if (entry->address_count == 0 && (entry->failure == 0 || entry->is_reported))
			continue;
		describe(server, index, entry->visits++);
		entry->is_reported = true;
		return true;
	}
	return false;
}

void
zkl_servers_refresh(void)
{
	for (int i = 0; i < configured.count; i++)
	{
		collect(&entries[i], &configured.hosts[i]);
		resolve(&entries[i], &configured.hosts[i]);
	}
}

int
zkl_servers_list(ZklServer *servers, bool *is_final)
{
	int count = 0;

	*is_final = true;
	for (int i = 0; i < configured.count; i++)
	{
		Entry *entry = &entries[i];

		/* Leave room for one address of each later host. */
		int room = ZKL_SERVERS_MAX - count - (configured.count - 1 - i);

		collect(entry, &configured.hosts[i]);
		*is_final &= entry->address_count > 0 || entry->failure != 0;
		for (int address = 0; address < Min(Max(entry->address_count, 1), room); address++)
			describe(&servers[count++], i, address);
	}
	return count;
}

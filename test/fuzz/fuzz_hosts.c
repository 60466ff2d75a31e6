/*
 * fuzz_hosts.c
 *	  Reads the input as a connect string.
 */
#include <ctype.h>
#include <stdio.h>

#include "core/format/hosts.h"
#include "fuzz.h"

#define SPACES " \t\r\n"

const char *const fuzz_seeds[] = {"zk1:2181,ZK2 : 65535, [fe80::1%eth0]:1/a/b",
								  "::1",
								  "zk://a",
								  "a/x,b/x",
								  "a:4294969477",
								  TEN("a,b,c,") "d,e",
								  TEN(TEN("aa") "aaaaa") "aaaaa:1",
								  "a" TEN(TEN("/r")),
								  NULL};

/* Nothing that was typed is dropped, cut short or wrapped around. */
static void
check_host(const ZklHost *host, char *typed)
{
	size_t len = strnlen(host->name, sizeof(host->name));
	bool bracketed = *typed == '[';

	ZKL_CHECK(len >= 1 && len < sizeof(host->name));
	typed += bracketed;
	for (size_t i = 0; i < len; i++)
	{
		unsigned char c = host->name[i];

		ZKL_CHECK(c == tolower((unsigned char) *typed++));
		ZKL_CHECK(isalnum(c) || strchr(bracketed ? ".-_:%" : ".-_", c));
	}
	if (bracketed)
		ZKL_CHECK(*typed++ == ']');
	typed += strspn(typed, SPACES);
	ZKL_CHECK(host->port == (*typed == ':' ? strtol(typed + 1, &typed, 10) : 2181));
	ZKL_CHECK(host->port >= 1 && host->port <= 65535);
	ZKL_CHECK(typed[strspn(typed, SPACES)] == '\0');
}

static void
check_against_text(const ZklHosts *hosts, const char *typed)
{
	int len = (int) strcspn(typed, "/");
	char *servers = fuzz_string(typed, len);
	char chroot[ZKL_ROOT_MAX + 1] = "";
	int count = 0;

	for (char *server = strtok(servers, ","); server != NULL; server = strtok(NULL, ","))
	{
		server += strspn(server, SPACES);
		if (*server == '\0')
			continue;
		ZKL_CHECK(count < ZKL_HOSTS_MAX);
		check_host(&hosts->hosts[count++], server);
	}
	ZKL_CHECK(count == hosts->count);
	if (typed[len] == '/')
		ZKL_CHECK(count > 0 && zkl_root_clean(typed + len, chroot) == NULL);
	ZKL_CHECK(strcmp(chroot, hosts->chroot) == 0 && fuzz_is_clean_root(chroot));
}

/* Another spelling of the same servers is accepted, and means the same. */
static void
check_respelled(const ZklHosts *hosts)
{
	static char text[sizeof(ZklHosts) * 2];
	static ZklHosts again;
	char *out = text;

	for (int i = 0; i < hosts->count; i++)
	{
		const ZklHost *host = &hosts->hosts[i];

		out += sprintf(out, strpbrk(host->name, ":%") ? "%s[%s]:%d" : "%s%s:%d", i ? "," : "",
					   host->name, host->port);
	}

	/* The last slash keeps a space at the chroot's end from being trimmed. */
	sprintf(out, "%s/", hosts->chroot);
	ZKL_CHECK(zkl_hosts_parse(text, &again) == NULL);
	check_against_text(hosts, text);
	check_against_text(&again, text);
}

void
fuzz_one(const char *data, int len)
{
	static ZklHosts hosts;
	const char *typed = fuzz_string(data, len);

	if (zkl_hosts_parse(typed, &hosts) != NULL)
		return;
	check_against_text(&hosts, typed);
	if (hosts.count > 0)
		check_respelled(&hosts);
}

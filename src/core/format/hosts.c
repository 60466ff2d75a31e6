/*
 * hosts.c
 *	  Parses a connect string: host[:port], ... [/chroot].
 */
#include <string.h>

#include "core/format/hosts.h"

#define DEFAULT_PORT 2181
#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

static const char *
parse_port(const char **text, int *port)
{
	size_t digits = strspn(*text, DIGITS);

	*port = 0;
	for (size_t i = 0; i < digits && *port <= 65535; i++)
		*port = *port * 10 + ((*text)[i] - '0');
	*text += digits;
	return *port >= 1 && *port <= 65535 ? NULL : "A port must be a number from 1 to 65535.";
}

static const char *
parse_host(const char **text, ZklHost *host)
{
	bool bracketed = **text == '[';
	const char *name = *text + bracketed;
	size_t len = strspn(name, bracketed ? NAME_CHARACTERS ":%" : NAME_CHARACTERS);
	const char *colon = name + len;

	if (!bracketed && *colon == ':' && colon[1 + strspn(colon + 1, NAME_CHARACTERS)] == ':')
		return "An IPv6 address must stand in brackets, as in \"[::1]:2181\".";
	if (bracketed && name[len] != ']')
		return "An IPv6 address lacks its closing bracket.";
	if (len == 0)
		return "A host name is missing or begins with a character that no host name has.";
	if (len >= ZKL_HOST_NAME_SIZE)
		return "A host name is longer than 255 bytes.";
	for (size_t i = 0; i < len; i++)
		host->name[i] = (char) (name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
	host->port = DEFAULT_PORT;
	*text = name + len + bracketed;
	*text += strspn(*text, SPACES);
	if (**text != ':')
		return NULL;
	*text += 1 + strspn(*text + 1, SPACES);
	return parse_port(text, &host->port);
}

const char *
zkl_hosts_parse(const char *typed, ZklHosts *hosts)
{
	memset(hosts, 0, sizeof(*hosts));
	if (strstr(typed, "://"))
		return "A connect string is no URL: leave out the scheme.";
	for (;;)
	{
		const char *problem;

		typed += strspn(typed, SPACES ",");
		if (*typed == '\0' || *typed == '/')
			break;
		if (hosts->count == ZKL_HOSTS_MAX)
			return "There are more than 32 servers.";
		problem = parse_host(&typed, &hosts->hosts[hosts->count++]);
		if (problem)
			return problem;
		typed += strspn(typed, SPACES);
		if (*typed != '\0' && *typed != ',' && *typed != '/')
			return "Each server is written host or host:port, with commas between them.";
	}
	if (*typed == '\0')
		return NULL;
	if (hosts->count == 0)
		return "There is a chroot but no server.";
	if (strchr(typed, ','))
		return "The chroot is written once, after the last server.";
	return zkl_root_clean(typed, hosts->chroot);
}

bool
zkl_hosts_equal(const ZklHosts *a, const ZklHosts *b)
{
	return a->count == b->count && memcmp(a->hosts, b->hosts, a->count * sizeof(ZklHost)) == 0;
}

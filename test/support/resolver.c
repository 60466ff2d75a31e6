/*
 * resolver.c
 *	  Stands in for DNS in a server that preloads it, so that a test decides how names resolve.
 *
 * Every name resolves to the IPv4 addresses in the file that TEST_RESOLVER names. An empty file
 * means no such name, and a look-up hangs for as long as the file says "hang".
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>
#include <unistd.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	/* glibc asks for libnss_test.so.2, and finds it loaded already. */
	if (__nss_configure_lookup("hosts", "files test") != 0)
		elog(FATAL, "could not replace the resolver");
}

static void
read_answer(char *answer, int size)
{
	FILE *file = fopen(getenv("TEST_RESOLVER"), "r");

	if (fgets(answer, size, file) == NULL)
		answer[0] = '\0';
	fclose(file);
}

enum nss_status
_nss_test_gethostbyname4_r(const char *name, struct gaih_addrtuple **found, char *buffer,
						   size_t size, int *error, int *host_error, int32_t *ttl)
{
	struct gaih_addrtuple *tuple = (struct gaih_addrtuple *) MAXALIGN(buffer);
	char answer[4 * INET_ADDRSTRLEN];
	char *rest;

	for (read_answer(answer, sizeof(answer)); strcmp(answer, "hang") == 0;
		 read_answer(answer, sizeof(answer)))
		usleep(20000);
	if (answer[0] == '\0')
	{
		*error = ENOENT;
		*host_error = HOST_NOT_FOUND;
		return NSS_STATUS_NOTFOUND;
	}
	for (char *word = strtok_r(answer, " ", &rest); word != NULL; word = strtok_r(NULL, " ", &rest))
	{
		*tuple = (struct gaih_addrtuple){.family = AF_INET};
		inet_pton(AF_INET, word, tuple->addr);
		*found = tuple;
		found = &tuple++->next;
	}
	return NSS_STATUS_SUCCESS;
}

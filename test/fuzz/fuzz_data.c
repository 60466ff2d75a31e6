/*
 * fuzz_data.c
 *	  Reads the input as a ticket's data, and then as an instance name to write there.
 */
#include "core/format/node.h"
#include "fuzz.h"

const char *const fuzz_seeds[] = {"-- a", "f- db:5432", "-s \n\xFF", "fs " TEN("1234567"), NULL};

/* The name goes into messages, so it must be short and printable. */
static void
check_instance(const char *data, int len, const char *written, int written_len)
{
	char *instance = fuzz_alloc(ZKL_INSTANCE_NAME_SIZE);
	int kept = written_len < ZKL_INSTANCE_NAME_SIZE ? written_len : ZKL_INSTANCE_NAME_SIZE - 1;

	zkl_node_parse_instance(data, len, instance);
	ZKL_CHECK((int) strlen(instance) == kept);
	for (int i = 0; i < kept; i++)
		ZKL_CHECK(instance[i] == (written[i] >= 0x20 && written[i] < 0x7F ? written[i] : '?'));
}

/* Garbage must not pass for a flag: "shared" lets others in beside the holder. */
static void
check_read(const char *data, int len)
{
	static const char *const spellings[] = {[ZKL_FLAG_SHARED] = "-s ",
											[ZKL_FLAG_FIRM | ZKL_FLAG_SHARED] = "fs "};
	int flags = zkl_node_parse_flags(data, len);

	ZKL_CHECK(flags >= 0 && flags <= (ZKL_FLAG_FIRM | ZKL_FLAG_SHARED));
	if (flags & ZKL_FLAG_SHARED)
		ZKL_CHECK(len >= 3 && memcmp(data, spellings[flags], 3) == 0);
	else if (flags != 0)
		ZKL_CHECK(len >= 3 && data[0] == 'f' && data[2] == ' ');
	check_instance(data, len, len > 3 ? data + 3 : "", len > 3 ? len - 3 : 0);
}

static void
check_round_trip(int flags, const char *instance)
{
	char *data = fuzz_alloc(ZKL_NODE_DATA_SIZE);
	int len = zkl_node_format_data(flags, instance, data);

	ZKL_CHECK(len == (int) strlen(data));
	ZKL_CHECK(zkl_node_parse_flags(data, len) == flags);
	check_instance(data, len, instance, (int) strlen(instance));
}

void
fuzz_one(const char *data, int len)
{
	/* The C client reports a znode without data like this. */
	if (len == 0)
		check_read(NULL, -1);
	check_read(data, len);
	for (int flags = 0; flags <= (ZKL_FLAG_FIRM | ZKL_FLAG_SHARED); flags++)
		check_round_trip(flags, fuzz_string(data, len));
}

EXTENSION = zklock
MODULE_big = zklock
RELEASE := $(shell sed -n 's/^.define ZKL_RELEASE "\(.*\)"/\1/p' src/core/release.h)
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
DATA = $(wildcard sql/zklock--*.sql)
REGRESS = $(basename $(notdir $(filter-out $(DATA),$(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=zklock --encoding=UTF8
EXTRA_CLEAN = build .built-for

WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wno-declaration-after-statement
# As system headers, PostgreSQL's are not held to our warnings.
PG_CPPFLAGS = -Isrc -isystem $(includedir_server)
# Direct calls between our files touch less memory, which counts when the caches are cold.
PG_CFLAGS = -std=gnu11 -fno-semantic-interposition $(WARNINGS)
# A static client needs libm. Before glibc 2.34, getaddrinfo_a is in libanl.
CLIENT_LIBS = -lzookeeper_st -lm
SHLIB_LINK = -Wl,-Bsymbolic $(CLIENT_LIBS) -lanl
override with_llvm = no

PG_CONFIG ?= pg_config
export PG_CONFIG

# These install what they need, so they have to work before PGXS is there.
STANDALONE = demo test faults pauses soak bench lint format deb dist test-install build/sim

ifneq ($(filter-out $(STANDALONE),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): Makefile .built-for $(wildcard src/*/*.h src/*/*/*.h)

# Changes with the server, so that objects built for one are never linked for another.
.built-for: FORCE
	@server='$(VERSION) $(includedir_server)'; grep -qsxF "$$server" $@ || echo "$$server" >$@
.PHONY: FORCE

# Usage: $(call require,HEADER,FUNCTION,LIBRARIES,WHAT IS NEEDED)
require = echo 'int main(void) { void *volatile function = $2; return !function; }' | \
	$(CC) $(CFLAGS) $(CPPFLAGS) -include $1 -x c - $(LDFLAGS) $3 -o $@.probe || \
	{ echo "zklock needs $(strip $4). See docs/install.md." >&2; exit 1; }

# The extension's own link has to leave the server's symbols undefined, so it would let a library's
# pass too, and the server would fail to start. A program's link lets none pass.
$(OBJS): | build/requirements
build/requirements: Makefile
	@mkdir -p $(@D)
	@$(call require,netdb.h,getaddrinfo_a,-lanl,Linux with glibc and its headers)
	@$(call require,zookeeper/zookeeper.h,zookeeper_init,$(CLIENT_LIBS),\
		the header and library of ZooKeeper's C client (libzookeeper_st))
	@$(call require,zookeeper/zookeeper.h,zoo_set_servers_resolution_delay,$(CLIENT_LIBS),\
		version 3.7 or later of ZooKeeper's C client)
	@mv $@.probe $@

# conda-forge's PGXS names conda's own compiler, one of its flags, and a header that glibc dropped.
ifneq ($(findstring -conda-,$(CC)),)
CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS)) -idirafter build/include
$(OBJS): | build/include/xlocale.h
build/include/xlocale.h:
	@mkdir -p $(@D) && touch $@
endif

.PHONY: print-cflags
print-cflags:
	@echo $(CPPFLAGS) $(PG_CFLAGS)
endif

.PHONY: demo test faults pauses soak bench lint format deb dist test-install

# KEEP=1 leaves the servers up to play with.
demo:
	@tools/install-packages demo
	@/usr/bin/python3 -m demo.demo $(if $(KEEP),--keep)

# ARGS go to pytest. SANITIZE=1, here and for faults, puts the extension under ASan and UBSan.
test:
	@test/run $(ARGS)

faults:
	@tools/install-packages demo
	@PYTHONPATH=test /usr/bin/python3 -m faults.run --minutes $(or $(MINUTES),30) $(SEED:%=--seed %)

pauses:
	@tools/install-packages demo
	@PYTHONPATH=test /usr/bin/python3 -m faults.pauses

soak:
	@tools/install-packages compiler
	@$(MAKE) --no-print-directory build/sim
	build/sim soak

bench:
	@bench/run $(ARGS)

lint:
	@tools/lint

format:
	@tools/lint --fix

deb:
	@tools/build-deb

# The archive for PGXN, of the last commit.
dist:
	@mkdir -p build
	git archive --prefix=zklock-$(RELEASE)/ --output=build/zklock-$(RELEASE).zip HEAD

# Needs root, and installs zklock only into a throw-away Debian: 12, or 13 with DEBIAN=13.
test-install:
	@test/install/run $(DEBIAN)

# With no PostgreSQL include path, this also proves that the core needs none.
# The rename lets another run in this checkout go on using the old binary.
build/sim: Makefile $(wildcard test/sim/*.[ch] src/core/*.h $(addsuffix /*.[ch],src/core/format src/core/lock src/core/replication src/core/session))
	@mkdir -p build
	$(CC) -std=gnu11 $(WARNINGS) -Werror -Isrc -DZKL_SIMULATION -g -O2 -fsanitize=address,undefined \
		-fno-sanitize-recover=all -o $@.$$$$ $(filter %.c,$^) && mv $@.$$$$ $@

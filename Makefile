# make          build/turnq; V=1 shows the commands
# make demo     one scripted turn, start to finish
# make test     unit and end-to-end tests; SANITIZE=1 runs them under ASan and UBSan
# make install  see deploy/rules.mk, which also has `make deb`
# make lint     formatting, clang-tidy and the direction of includes
# The longer suites have their rules beside them, in tests/*/rules.mk.

BUILD    ?= build$(if $(SANITIZE),/sanitize)
CFLAGS   ?= -O2 -g
PACKAGES := hiredis libcurl json-c uuid libevent libevent_openssl libsodium openssl

# Warnings are errors only where the compiler is known: WERROR=1, as in CI.
WARNINGS   := -Wall -Wextra -Wshadow -Wconversion $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
LANGUAGE    = -std=gnu11 -D_GNU_SOURCE -I. -DBUILD_DIR='"$(BUILD)"' \
              $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES)))
LIBRARIES   = $(shell pkg-config --libs $(PACKAGES))
QUIETLY     = $(if $(V),,@echo '  $@';)
COMPILE     = $(QUIETLY) $(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(HARDENING) $(CFLAGS) -MMD -MP
LINK        = $(QUIETLY) $(CC) $(SANITIZERS) $(CFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
PARALLEL    = $(MAKE) --no-print-directory --output-sync -j$(shell nproc)

# Every build is hardened. Fortified calls need the optimiser, and would hide from the sanitizers.
MACHINE   := $(shell $(CC) -dumpmachine)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection \
             $(if $(filter x86_64-%,$(MACHINE)),-fcf-protection) \
             $(if $(filter aarch64-%,$(MACHINE)),-mbranch-protection=standard) \
             $(if $(SANITIZE),,$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3))

sources = $(sort $(shell find $(1) -name node_modules -prune -o -name '$(2)' -print))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
support = $(call objects,$(filter-out %_test.c,$(wildcard tests/$(1)/*.c)))

.PHONY: all test run-tests lint format clean
.SECONDARY:

all: $(BUILD)/turnq

# Commands and routes add themselves, so nothing names them and an archive would drop them.
$(BUILD)/turnq: $(call objects,$(call sources,cmd workers/api,*.c)) $(BUILD)/libturnq.a
	$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/libturnq.a: $(call objects,$(call sources,common workers,*.c))

$(BUILD)/%.a:
	$(QUIETLY) rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The Redis Functions are one library. Each shared part may use those before it; the parts that
# register functions keep their names to themselves.
LUA_SHARED := $(patsubst %,common/store/lua/%.lua,base job gate schedule usage record counts lifecycle)
LUA_REST   := $(filter-out $(LUA_SHARED),$(call sources,common/store/lua,*.lua))

$(BUILD)/library.lua: $(LUA_SHARED) $(LUA_REST)
	@mkdir -p $(@D)
	$(QUIETLY) { cat $(LUA_SHARED); for part in $(LUA_REST); do echo do; cat $$part; echo end; done; } >$@

$(BUILD)/common/store/library.o: $(BUILD)/library.lua
$(BUILD)/workers/api/dashboard/dashboard.o: $(wildcard workers/api/dashboard/static/*)

# Tests: each *_test.c is a program. `make test ONLY=json` runs those with json in their path.
TEST_SOURCES := $(shell find tests -name '*_test.c' -path '*$(ONLY)*' -not -path '*/node_modules/*' | sort)
TESTS        := $(patsubst %.c,$(BUILD)/%,$(TEST_SOURCES))
STANDIN      := $(BUILD)/standin

# The tests spend most of their time waiting, so three share a core.
test:
	@tests/need build test
	@$(PARALLEL) -j$$(($$(nproc) * 3)) run-tests

run-tests: $(TESTS:=.run)

$(BUILD)/tests/unit/%.run: $(BUILD)/tests/unit/%
	@env -i PATH="$$PATH" $<

$(BUILD)/tests/e2e/%.run: $(BUILD)/tests/e2e/% $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$$PATH" $<

$(BUILD)/tests/%.o: HARDENING := -fPIE

TEST_LIBRARIES = $(BUILD)/libturnq.a $(LIBRARIES) $(shell pkg-config --libs check)

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/tests/main.o $(BUILD)/libunit.a
	$(LINK) -o $@ $^ $(TEST_LIBRARIES)

$(BUILD)/%_test: $(BUILD)/%_test.o $(BUILD)/tests/main.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ $(TEST_LIBRARIES)

$(BUILD)/libunit.a: $(call support,unit) $(BUILD)/libturnq.a
$(BUILD)/libsupport.a: $(call support,e2e) $(BUILD)/libturnq.a

$(STANDIN): $(call objects,$(wildcard tests/standin/*.c))
	$(LINK) -o $@ $^ $(LIBRARIES)

%/node_modules/.installed: %/package.json
	cd $(<D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

CODE := $(call sources,cmd common workers tests,*.[ch])

lint:
	@tests/need build lint
	clang-format --dry-run --Werror $(CODE)
	@! grep -rn '#include "\(cmd\|workers\)/' common || ! echo 'common/ includes from above it'
	@! grep -rn '#include "cmd/' workers || ! echo 'workers/ includes from cmd/'
	@$(PARALLEL) $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(CODE)))

$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@clang-tidy --quiet $< -- $(LANGUAGE) 2>$@.log || { cat $@.log; false; }
	@touch $@

format:
	clang-format -i $(CODE)

clean:
	rm -rf build

include deploy/rules.mk $(wildcard tests/*/rules.mk)
-include $(patsubst %.c,$(BUILD)/%.d,$(filter %.c,$(CODE)))

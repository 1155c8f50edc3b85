# Tests, peer checks and benchmarks.
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ck/peers
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(sort $(wildcard tests/unit/*.c)))
BATS_TESTS := $(sort $(wildcard tests/bats/*.bats))
TEST_ENV = CK_BUILD=$(abspath $(BUILD)) CK_PEERS=$(PEERS) CK_CC='$(CC)' CK_SANITIZE=$(SANITIZE) CK_PORTABLE=$(PORTABLE)
PEER_PYTHON = $(TEST_ENV) PYTHONPATH=tests/peers:tests/bench PYTHONDONTWRITEBYTECODE=1 $(PEERS)/python/bin/python

.PHONY: test test-peers peers bench bench-quality

$(BUILD)/obj/tests/%.o: WARNINGS := -Wall $(if $(WERROR),-Werror)

# Linked statically, so that they reach what libck hides.
$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(LLAMA) $(LIBCK_STATIC)
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ $(CK_LIBS)

# Programs that tests run.
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/tools/%,$(sort $(wildcard tests/tools/*.c)))
$(TEST_TOOLS): $(BUILD)/tests/tools/%: $(BUILD)/obj/tests/tools/%.o $(LIBCK_STATIC)
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ $(CK_LIBS)
test test-peers bench: $(TEST_TOOLS)

# The kernels with nothing hidden, for checks and benchmarks that call a kernel through ctypes.
INTERNALS := $(BUILD)/tests/libckinternal.so
$(BUILD)/obj/visible/%.o: %.c
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_CPPFLAGS) $(CPPFLAGS) $(CK_CFLAGS) -fvisibility=default $(CFLAGS) $(call isa_flags,$<) -MMD -MP \
		-c -o $@ $<
$(INTERNALS): $(call objects,$(addprefix visible/,$(call sources_in,lib/base lib/tensor lib/kernel)))
	@mkdir -p $(@D)
	$(brief)$(CC) $(call shared_flags,$(@F)) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ -lm

# ONLY=WORD picks the test files, peer checks or benchmarks with that in their name.
# `make test` takes several words.
chosen = $(if $(ONLY),$(foreach t,$1,$(if $(strip $(foreach w,$(ONLY),$(findstring $w,$(notdir $t)))),$t)),$1)
test: all $(call chosen,$(UNIT_TESTS))
	@$(TEST_ENV) tests/run $(call chosen,$(UNIT_TESTS) $(BATS_TESTS))

peers:
	@tests/peers/setup.sh $(PEERS)

test-peers: all $(INTERNALS) peers
	$(PEER_PYTHON) -m pytest -q -rs -p no:cacheprovider $(PYTEST_FLAGS) $(wildcard tests/peers/test_*$(ONLY)*.py)

bench: all $(INTERNALS) peers
	@$(PEER_PYTHON) tests/bench/run.py $(ONLY)

bench-quality: all peers
	@$(PEER_PYTHON) tests/quality/run.py $(ONLY)

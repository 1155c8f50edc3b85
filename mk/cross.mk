# `make test-neon` builds the kernels' unit tests for 64-bit Arm and runs them under qemu-user.
CROSS_CC ?= aarch64-linux-gnu-gcc
CROSS_RUN ?= qemu-aarch64
KERNEL_TESTS := $(patsubst tests/unit/%.c,%,$(sort $(wildcard tests/unit/kernel*.c)))
EMULATED_TESTS := $(addprefix $(BUILD)/emulated/,$(KERNEL_TESTS))

.PHONY: test-neon test-emulated

test-neon:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/neon CC=$(CROSS_CC) SANITIZE= test-emulated

test-emulated: $(EMULATED_TESTS)
	@CK_ISA=neon tests/run $^

# Each is a script that starts the emulator on a static program, so that no Arm library has to be installed.
$(EMULATED_TESTS): $(BUILD)/emulated/%: $(BUILD)/obj/tests/unit/%.o \
	$(call objects,$(call sources_in,lib/base lib/tensor lib/kernel))
	@mkdir -p $(@D)
	$(brief)$(CC) -static $(CK_LDFLAGS) -o $@.elf $^ -lm
	printf '#!/bin/sh\nexec %s "$$0.elf"\n' '$(CROSS_RUN)' > $@ && chmod +x $@

# `make test-cross` compiles and links every program for other systems with zig, and runs those for musl.
CROSS_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ck/cross/python
CROSS_BUILDS := $(addprefix cross-,aarch64-macos x86_64-macos x86_64-linux-musl)

.PHONY: test-cross cross-tools $(CROSS_BUILDS) test-portable

cross-tools:
	@test -x $(CROSS_TOOLS)/bin/pip || python3 -m venv $(CROSS_TOOLS)
	@$(CROSS_TOOLS)/bin/pip install --quiet --no-compile --requirement tests/cross/requirements.txt

$(CROSS_BUILDS): cross-%: cross-tools
	+@tests/cross/build $(CROSS_TOOLS) $(BUILD)/cross/$* $* all

test-cross: all $(CROSS_BUILDS)
	@$(TEST_ENV) tests/run tests/cross/cross.bats

# `make test-portable` runs the tests that lean on the system, with the calls that only Linux has turned off.
SYSTEM_TESTS := api round_trip cli convert dump failure hdf5 jobs output remote rename stream terminal
test-portable:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/portable PORTABLE=1 ONLY='$(or $(ONLY),$(SYSTEM_TESTS))' test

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

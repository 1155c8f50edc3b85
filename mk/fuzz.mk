# `make fuzz [ONLY=target] [SECONDS=n]`: libFuzzer under ASan and UBSan, in a build of its own.
FUZZ_BUILD ?= $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(sort $(wildcard tests/fuzz/*.c)))
SECONDS ?= 600

.PHONY: fuzz fuzzers

fuzz:
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC=clang SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION' fuzzers
	@tests/fuzz/run $(FUZZ_BUILD) $(SECONDS) $(ONLY)

fuzzers: $(FUZZERS)

# The programs' parts, for the parsers that live there. A target includes their headers as "shape/NAME.h".
PARTS := $(BUILD)/obj/parts.a
$(PARTS): $(call objects,$(call sources_in,$(wildcard $(PROGRAMS:ck-%=bin/%))))
	$(brief)rm -f $@ && $(AR) qcs $@ $^
$(BUILD)/obj/tests/fuzz/%.o: CK_CPPFLAGS += -Ibin

$(FUZZERS): $(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(PARTS) $(LLAMA) $(SUPPORT) $(LIBCK_STATIC)
	@mkdir -p $(@D)
	$(brief)$(CC) -fsanitize=fuzzer $(CK_LDFLAGS) $(LDFLAGS) -o $@ $< $(PARTS) $(LLAMA) $(LIBCK_STATIC) $(SUPPORT) \
		$(LIBCK_STATIC) $(CK_LIBS)

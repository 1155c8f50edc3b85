# libck and the programs. Sources are found by folder: a new file needs no line here.
# Unwind tables would be an eighth of libck, and debuggers have -g's.
CFLAGS ?= $(OPTIMIZE) -g -fno-asynchronous-unwind-tables
OPTIMIZE := -O2
# Size counts for more in the portable kernels, and in readers and writers, which but for three only say where bytes lie.
$(addprefix $(BUILD)/obj/lib/,kernel/scalar/%.o format/%.o source/%.o): OPTIMIZE := -Os
# The codebook encoders unroll by hand what takes the time.
$(addprefix $(BUILD)/obj/lib/kernel/,x86/codebook_%.o arm/codebook_%.o): OPTIMIZE := -Os
$(addprefix $(BUILD)/obj/lib/format/,hdf5/chunked.o hdf5/filters.o onnx/values.o): OPTIMIZE := -O2
# Nor does speed count in what only describes work, or makes system calls.
$(patsubst %,$(BUILD)/obj/lib/%.o,$(addprefix op/packed/,layout list repack transposed) tensor/group tensor/namings \
	$(addprefix op/,figures fit fit_names measure model op part read shape storable write) \
	$(addprefix os/,draft io limits pages path remote sink spawn system) $(addprefix codec/,json pickle_literal zip_member zip_writer) \
	$(addprefix blob/,checked file forward provenance) tensor/meta tensor/value): OPTIMIZE := -Os
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wvla -Wundef -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
CK_CPPFLAGS := -Iinclude -Ilib -D_GNU_SOURCE $(if $(PORTABLE),-DCK_PORTABLE) -DCK_VERSION='"$(VERSION)"'
# No contraction into FMA: every instruction set must round alike.
CK_CFLAGS := -std=c11 -pthread -fPIC -fvisibility=hidden $(SYSTEM_CFLAGS) -ffp-contract=off \
	-fno-math-errno -ffunction-sections -fdata-sections
CK_LDFLAGS := -pthread $(SYSTEM_LDFLAGS)
CK_LIBS := -lz -lm

ifdef SANITIZE
CK_CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
CK_LDFLAGS += -fsanitize=$(SANITIZE)
endif

OTHER_ISAS := $(if $(filter x86_64,$(MACHINE)),,lib/kernel/x86/%) $(if $(filter aarch64,$(MACHINE)),,lib/kernel/arm/%)
# A file named for an instruction set is compiled for it, and is reached only through run-time dispatch.
isa_flags = $(if $(filter %avx2.c,$1),-mavx2 -mf16c -mfma) \
	$(if $(filter %avx512.c,$1),-mavx2 -mf16c -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)

# Starts a recipe line: shows the target in place of the command, unless V=1.
brief = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '  $@';))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)
sources_in = $(filter-out $(OTHER_ISAS),$(sort $(wildcard $(foreach d,$1,$d/*.c $d/*/*.c))))
LIB_SOURCES := $(call sources_in,$(addprefix lib/,base os blob tensor kernel codec format source op))
# Programs link these stateless helpers directly, which keeps them out of libck's ABI.
SUPPORT_SOURCES := $(call sources_in,$(addprefix lib/,cli base os codec))
# What ck knows of llama.cpp changes weekly, so it too is linked into the programs that use it, and not into libck.
LLAMA_SOURCES := $(call sources_in,lib/llama)
PROGRAMS := $(patsubst bin/%.c,%,$(sort $(wildcard bin/ck-*.c)))

# Not libck.so.0: the loader would take Concurrency Kit's library of that name for it.
LIBCK := $(BUILD)/lib/libcktensor.$(SHARED_ABI_SUFFIX)
LIBCK_STATIC := $(BUILD)/lib/libck.a
SUPPORT := $(BUILD)/obj/support.a
LLAMA := $(BUILD)/obj/llama.a
BINARIES := $(addprefix $(BUILD)/bin/,ck $(PROGRAMS))

all: $(BINARIES) $(BUILD)/lib/libck.$(SHARED_SUFFIX)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_CPPFLAGS) $(CPPFLAGS) $(CK_CFLAGS) $(WARNINGS) $(CFLAGS) $(call isa_flags,$<) -MMD -MP -c -o $@ $<

# The folders are prerequisites too, so that removing a file counts.
ARCH_FILES := $(sort $(wildcard lib/llama/arch/*/*.arch))
$(BUILD)/arch_files.c: mk/embed.awk $(ARCH_FILES) $(sort $(dir $(ARCH_FILES)))
	@mkdir -p $(@D)
	$(brief)awk -f mk/embed.awk $(ARCH_FILES) >$@

$(LIBCK): $(call objects,$(LIB_SOURCES))
	@mkdir -p $(@D)
	$(brief)$(CC) $(call shared_flags,$(@F)) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ $(CK_LIBS)

$(BUILD)/lib/libck.$(SHARED_SUFFIX): $(LIBCK)
	$(brief)ln -sf $(<F) $@

$(LIBCK_STATIC): $(call objects,$(LIB_SOURCES))
$(SUPPORT): $(call objects,$(SUPPORT_SOURCES))
$(LLAMA): $(call objects,$(LLAMA_SOURCES) $(BUILD)/arch_files.c)
$(LIBCK_STATIC) $(SUPPORT) $(LLAMA):
	@mkdir -p $(@D)
	$(brief)rm -f $@ && $(AR) qcs $@ $^

# The second path is the installed layout's.
RPATH ?= $$ORIGIN/../lib:$$ORIGIN/../lib/ck
LINK_LIBCK := $(if $(STATIC),$(LIBCK_STATIC),$(LIBCK))
LINK_FLAGS = $(CK_LDFLAGS) $(LDFLAGS) $(if $(STATIC),$(STATIC_LDFLAGS),$(call rpath_flags,$(RPATH)))

# bin/ck-NAME.c, and its parts in bin/NAME/. libck comes first, so that what it exports is not linked in again.
.SECONDEXPANSION:
$(PROGRAMS:%=$(BUILD)/bin/%): $(BUILD)/bin/ck-%: $$(call objects,bin/ck-$$*.c $$(call sources_in,bin/$$*)) $(LLAMA) $(LINK_LIBCK) $(SUPPORT)
	@mkdir -p $(@D)
	$(brief)$(CC) $(LINK_FLAGS) -o $@ $(filter %.o,$^) $(LLAMA) $(call always_linked,$(LINK_LIBCK)) \
		$(SUPPORT) $(LINK_LIBCK) $(CK_LIBS)

# ck is told the programs' names, since a ck-* in /usr/bin may be another package's. The folder stands for that list.
$(BUILD)/obj/bin/ck.o tidy/bin/ck.c: CK_CPPFLAGS += -DCK_PROGRAMS='$(PROGRAMS:ck-%="%",)'
$(BUILD)/obj/bin/ck.o: bin
$(BUILD)/bin/ck: $(BUILD)/obj/bin/ck.o $(LINK_LIBCK) $(SUPPORT)
	@mkdir -p $(@D)
	$(brief)$(CC) $(LINK_FLAGS) -o $@ $< $(SUPPORT) $(LINK_LIBCK) $(CK_LIBS)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# ck-read-hdf5, which libck runs to read HDF5 and .keras. It is built if pkg-config finds libhdf5, unless HDF5=no.
# It links libhdf5 dynamically, in a static build too.
PKG_CONFIG ?= pkg-config
ifeq ($(origin HDF5),undefined)
HDF5 := $(if $(and $(NATIVE),$(shell $(PKG_CONFIG) --modversion hdf5 2>/dev/null)),yes,no)
endif

ifeq ($(HDF5),yes)
HDF5_HELPER := $(BUILD)/lib/ck-read-hdf5
HDF5_OBJECTS := $(call objects,$(call sources_in,bin/read-hdf5))
# The 1.10 API, in which objects have addresses, is in every later version too.
HDF5_CPPFLAGS = -DH5_USE_110_API $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags hdf5))
$(HDF5_OBJECTS): CK_CPPFLAGS += $(HDF5_CPPFLAGS)

all: $(HDF5_HELPER)
$(HDF5_HELPER): $(HDF5_OBJECTS) $(call objects,lib/tensor/dtype.c) $(SUPPORT)
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs hdf5)
endif

# The parser needs no libhdf5, and is fuzzed without it.
HDF5_PARSER := $(filter-out $(patsubst %,bin/read-hdf5/%.c,main library groups values),$(call sources_in,bin/read-hdf5))
$(BUILD)/obj/parts.a: $(call objects,$(HDF5_PARSER))

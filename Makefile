# `make` builds into $(BUILD). README.md has the targets to start with, and docs/developing.md the rest.
ifneq ($(filter 3.%,$(MAKE_VERSION)),)
$(error ck needs GNU make 4 or later, and this is $(MAKE_VERSION). On macOS: brew install make, then run gmake)
endif
VERSION := 0.1.0
ABI := 0
BUILD ?= build
PACKAGES := gcc g++ libc6-dev pkg-config zlib1g-dev libjsmn-dev libhdf5-dev libcurl4-openssl-dev python3 bats jq strace time
.DELETE_ON_ERROR:
.SUFFIXES:

.PHONY: all clean deps demo after-deps

ifeq ($(filter deps,$(MAKECMDGOALS)),)
all:

include mk/system.mk mk/build.mk
include $(filter-out mk/system.mk mk/build.mk,$(wildcard mk/*.mk))

demo: export PATH := $(abspath $(BUILD))/bin:$(PATH)
demo: all
	ck-extract tests/fixtures/core/model.pt | ck-rename --strip model. | ck-cast q8_0 | ck-pack-gguf -o $(BUILD)/demo.gguf
	ck-list $(BUILD)/demo.gguf

clean:
	rm -rf $(BUILD)
else
# The other goals go to a second make, because this one looked for the compiler and libhdf5 too soon.
LATER := $(filter-out deps,$(MAKECMDGOALS))
deps:
	@mk/install-packages $(PACKAGES)
after-deps: deps
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(LATER)
$(LATER): after-deps
	@:
endif

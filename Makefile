# `make` builds into $(BUILD). README.md has the targets to start with, and docs/developing.md the rest.
VERSION := 0.1.0
ABI := 0
BUILD ?= build
.DELETE_ON_ERROR:
.SUFFIXES:

.PHONY: all clean
all:

include mk/build.mk
include $(filter-out mk/build.mk,$(wildcard mk/*.mk))

clean:
	rm -rf $(BUILD)

# `make lint`: formatters and linters over all code, tests too, and warnings as errors over the source.
RUFF ?= ruff
MYPY ?= mypy
CODE = $(shell git ls-files --cached --others --exclude-standard)
C_CODE = $(filter %.c %.h %.cpp,$(CODE))
SCRIPTS = $(sort $(filter %.bats %.bash %.sh,$(CODE)) $(shell grep -lIE '^#!.*[/ ](ba)?sh$$' $(filter-out %.md %.mk,$(CODE))))
TYPED_PYTHON = $(filter-out tests/%,$(filter %.py,$(CODE)))

.PHONY: lint lint-format lint-tidy lint-shell lint-python lint-warnings

lint: lint-format lint-tidy lint-shell lint-python lint-warnings

lint-format:
	@clang-format --dry-run --Werror $(C_CODE)

# A goal for each file, so that -j spreads them.
lint-tidy:
	@$(MAKE) --no-print-directory --keep-going $(addprefix tidy/,$(filter %.c %.cpp,$(CODE)))

tidy/%:
	@clang-tidy --quiet $* -- $(if $(filter %.c,$*),-std=c11) $(CK_CPPFLAGS) -Ibin $(call isa_flags,$*) \
		$(if $(filter lib/kernel/arm/%,$*),--target=aarch64-linux-gnu) -fno-caret-diagnostics \
		$(if $(filter bin/read-hdf5/%,$*),$(HDF5_CPPFLAGS)) $(if $(filter bin/read-url/%,$*),$(CURL_CPPFLAGS))

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)

lint-python:
	@$(RUFF) check --quiet --no-cache
	@$(RUFF) format --quiet --no-cache --check
	$(if $(TYPED_PYTHON),$(MYPY) --strict $(TYPED_PYTHON))

lint-warnings:
	@$(MAKE) --no-print-directory --silent BUILD=$(BUILD)/strict WERROR=1 all
	@$(MAKE) --no-print-directory --silent BUILD=$(BUILD)/strict-clang WERROR=1 CC=clang CFLAGS=-O0 all

# `make dist` and `make deb`, which write into $(BUILD), and their tests.
TARBALL := $(BUILD)/cktensor-$(VERSION).tar.gz
MAINTAINER ?= $(shell name=$$(git config user.name) && email=$$(git config user.email) && echo "$$name <$$email>")

.PHONY: dist deb test-packages

# The tracked files, as they are in the working tree.
dist:
	@test -e .git || { echo 'make dist needs a git checkout' >&2; exit 1; }
	@mkdir -p $(BUILD)
	git ls-files -z | tar -cf $(TARBALL) -I 'gzip -9n' --transform 's|^|cktensor-$(VERSION)/|S' --format=ustar \
		--mtime=@$(SOURCE_DATE_EPOCH) --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX --null -T -

DEB_ROOT = $(BUILD)/deb/debian/cktensor
deb: export DEB_MAINTAINER = $(MAINTAINER)
deb: all
	@test -n "$$DEB_MAINTAINER" || { echo "make deb needs git's user.name and user.email, or MAINTAINER='NAME <EMAIL>'" >&2; exit 1; }
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr zshdir=/usr/share/zsh/vendor-completions
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/make-deb $(VERSION) $(BUILD)/deb $(BUILD)

test-packages: all
	@$(TEST_ENV) tests/run $(wildcard tests/packages/*$(ONLY)*.bats)

# `make install` and `make uninstall`. docs/installing.md has the layout.
PREFIX ?= /usr/local
bindir ?= $(PREFIX)/bin
libdir ?= $(PREFIX)/lib
includedir ?= $(PREFIX)/include
datadir ?= $(PREFIX)/share
mandir ?= $(datadir)/man
docdir ?= $(datadir)/doc/cktensor
zshdir ?= $(datadir)/zsh/site-functions
INSTALL ?= install

.PHONY: install uninstall

# A static program looks for its helper from its own place, and the shared library beside itself.
helperdir = $(if $(STATIC),$(bindir)/../lib,$(libdir))/ck

# The programs find the library by a relative path, so that an installed tree can be moved.
ifneq ($(bindir) $(libdir),$(PREFIX)/bin $(PREFIX)/lib)
RPATH := $$ORIGIN/../lib:$$ORIGIN/$(shell awk -f mk/relative-path.awk '$(bindir)' '$(libdir)')/ck
endif

# They are linked again when the way to find it changes.
LINKAGE := $(BUILD)/obj/linkage
linkage = $(if $(STATIC),static,$(RPATH))
ifneq ($(shell cat $(LINKAGE) 2>/dev/null),$(linkage))
.PHONY: $(LINKAGE)
endif
$(BINARIES): $(LINKAGE)
$(LINKAGE):
	@mkdir -p $(@D) && printf '%s\n' '$(linkage)' >$@

# $(call each_installed,ACTION) is one list for both targets: ACTION gets a mode, a folder and files.
define each_installed
$(call $1,755,$(bindir),$(BINARIES))
$(call $1,644,$(libdir)/ck,$(LIBCK))
$(call $1,755,$(helperdir),$(if $(filter remove,$1),ck-read-hdf5 ck-read-url,$(HDF5_HELPER) $(URL_HELPER)))
$(call $1,644,$(includedir)/ck,$(wildcard include/ck/*.h))
$(call $1,644,$(includedir)/ck/experimental,$(wildcard include/ck/experimental/*.h))
$(call $1,644,$(includedir),ck.mk)
$(call $1,644,$(mandir)/man1,$(MAN1))
$(call $1,644,$(mandir)/man5,$(MAN5))
$(call $1,644,$(mandir)/man7,$(MAN7))
$(call $1,644,$(datadir)/bash-completion/completions,$(BASH_COMPLETIONS))
$(call $1,644,$(zshdir),$(ZSH_COMPLETIONS))
$(call $1,644,$(datadir)/fish/vendor_completions.d,$(FISH_COMPLETIONS))
$(call $1,644,$(docdir),NOTICES $(wildcard README.md))
$(call $1,644,$(docdir)/docs,$(wildcard docs/*.md))
$(call $1,644,$(docdir)/docs/formats,$(wildcard docs/formats/*.md))
endef
copy = $(if $(strip $3),$(INSTALL) -d '$(DESTDIR)$2' && $(INSTALL) -m $1 $3 '$(DESTDIR)$2')
remove = rm -f $(foreach file,$(notdir $3),'$(DESTDIR)$2/$(file)')

# Under ${prefix} where possible, for pkg-config --define-prefix.
pc_path = $(subst $() ,\\ ,$(subst ^,,$(subst ^$(PREFIX)/,$${prefix}/,^$1)))
PC_FILE = $(DESTDIR)$(libdir)/pkgconfig/cktensor.pc

install: all
	$(if $(filter /%,$(firstword $(PREFIX)/)),,$(error PREFIX must start with /, and is $(PREFIX)))
	$(call each_installed,copy)
	ln -sf $(notdir $(LIBCK)) '$(DESTDIR)$(libdir)/ck/libcktensor.$(SHARED_SUFFIX)'
	$(INSTALL) -d '$(DESTDIR)$(libdir)/pkgconfig'
	sed -e 's|@prefix@|$(call pc_path,$(PREFIX))|' -e 's|@libdir@|$(call pc_path,$(libdir))|' \
		-e 's|@includedir@|$(call pc_path,$(includedir))|' -e 's|@version@|$(VERSION)|' \
		packaging/cktensor.pc.in >'$(PC_FILE)' && chmod 644 '$(PC_FILE)'

uninstall:
	$(call each_installed,remove)
	rm -f '$(DESTDIR)$(libdir)/ck/libcktensor.$(SHARED_SUFFIX)' '$(PC_FILE)'
	rmdir '$(DESTDIR)$(libdir)/ck' '$(DESTDIR)$(helperdir)' '$(DESTDIR)$(includedir)/ck/experimental' \
		'$(DESTDIR)$(includedir)/ck' '$(DESTDIR)$(docdir)/docs/formats' '$(DESTDIR)$(docdir)/docs' '$(DESTDIR)$(docdir)' 2>/dev/null || true

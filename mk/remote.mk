# ck-read-url, which libck runs to read URLs. It is built if pkg-config finds libcurl, unless CURL=no.
# It links libcurl dynamically, in a static build too.
PKG_CONFIG ?= pkg-config
ifeq ($(origin CURL),undefined)
CURL := $(if $(and $(NATIVE),$(shell $(PKG_CONFIG) --atleast-version=7.85 libcurl 2>/dev/null && echo 1)),yes,no)
endif

ifeq ($(CURL),yes)
URL_HELPER := $(BUILD)/lib/ck-read-url
URL_OBJECTS := $(call objects,$(call sources_in,bin/read-url))
CURL_CPPFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libcurl))
$(URL_OBJECTS): CK_CPPFLAGS += $(CURL_CPPFLAGS)

all: $(URL_HELPER)
$(URL_HELPER): $(URL_OBJECTS) $(SUPPORT)
	@mkdir -p $(@D)
	$(brief)$(CC) $(CK_LDFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs libcurl) -lm
endif

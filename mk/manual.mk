# Man pages and completions, made from what each program says of itself with --describe.
AWK ?= awk
SHARE := $(BUILD)/share
DESCRIPTIONS := $(PROGRAMS:%=$(BUILD)/obj/describe/%)

# A program for another kind of machine cannot be asked.
ifneq ($(NATIVE),)
MAN1 := $(PROGRAMS:%=$(SHARE)/man/man1/%.1)
MAN5 := $(SHARE)/man/man5/ck-stream.5
MAN7 := $(SHARE)/man/man7/ck.7
BASH_COMPLETIONS := $(addprefix $(SHARE)/bash-completion/completions/,ck $(PROGRAMS))
ZSH_COMPLETIONS := $(addprefix $(SHARE)/zsh/site-functions/_,ck $(PROGRAMS))
FISH_COMPLETIONS := $(patsubst %,$(SHARE)/fish/vendor_completions.d/%.fish,ck $(PROGRAMS))
endif

all: $(MAN1) $(MAN5) $(MAN7) $(BASH_COMPLETIONS) $(ZSH_COMPLETIONS) $(FISH_COMPLETIONS)

# The time of the last commit, which the Makefile of a release tarball has too.
SOURCE_DATE_EPOCH ?= $(or $(if $(wildcard .git),$(shell git log -1 --format=%ct)),$(shell date -r Makefile +%s))
RUN_AWK = $(AWK) $(addprefix -f ,$(filter %.awk,$^))
# GNU's date, or else BSD's.
DATE = $(shell date -u -d @$(SOURCE_DATE_EPOCH) +%F 2>/dev/null || date -u -r $(SOURCE_DATE_EPOCH) +%F)
RUN_ROFF = $(RUN_AWK) -v version=$(VERSION) -v date=$(DATE)
DESCRIBED := packaging/text.awk packaging/describe.awk
MARKDOWN := packaging/text.awk man/roff.awk man/markdown.awk

$(DESCRIPTIONS): $(BUILD)/obj/describe/%: $(BUILD)/bin/%
	@mkdir -p $(@D) && $< --describe >$@

$(SHARE)/man/man1/%.1: $(BUILD)/obj/describe/% $(DESCRIBED) man/roff.awk man/program.awk
	@mkdir -p $(@D) && $(RUN_ROFF) $< >$@

$(SHARE)/man/man5/ck-stream.5: docs/stream.md $(MARKDOWN)
	@mkdir -p $(@D) && $(RUN_ROFF) -v name=ck-stream -v section=5 -v summary='the format that ck programs pipe' $< >$@

$(SHARE)/man/man7/ck.7: man/ck.md $(DESCRIPTIONS) $(MARKDOWN)
	@mkdir -p $(@D) && $(AWK) -F '\t' '$$1 == "name" { name = $$2 } $$1 == "summary" { print "| `" name "`(1) | " $$2 " |" }' \
		$(DESCRIPTIONS) | sed -e '/^@programs@$$/ { r /dev/stdin' -e 'd; }' $< | \
		$(RUN_ROFF) -v name=ck -v section=7 -v summary='small programs for model checkpoints' >$@

$(SHARE)/bash-completion/completions/%: $(BUILD)/obj/describe/% $(DESCRIBED) completions/bash.awk completions/common.bash
	@mkdir -p $(@D) && { cat completions/common.bash && $(RUN_AWK) $<; } >$@

$(SHARE)/zsh/site-functions/_%: $(BUILD)/obj/describe/% $(DESCRIBED) completions/zsh.awk completions/common.zsh
	@mkdir -p $(@D) && { $(RUN_AWK) $< && cat completions/common.zsh; } >$@

$(SHARE)/fish/vendor_completions.d/%.fish: $(BUILD)/obj/describe/% $(DESCRIBED) completions/fish.awk completions/common.fish
	@mkdir -p $(@D) && { cat completions/common.fish && $(RUN_AWK) $<; } >$@

# Those of ck itself offer the programs' names, and leave the rest to theirs.
FILL_NAMES = @mkdir -p $(@D) && sed 's/@programs@/$(PROGRAMS:ck-%=%)/' $< >$@
$(SHARE)/bash-completion/completions/ck: completions/ck.bash bin
	$(FILL_NAMES)
$(SHARE)/zsh/site-functions/_ck: completions/ck.zsh bin
	$(FILL_NAMES)
$(SHARE)/fish/vendor_completions.d/ck.fish: completions/ck.fish bin
	$(FILL_NAMES)

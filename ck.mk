# Rules that build NAME.TYPE.FORMAT, such as model.q4_k_m.gguf, or the hub's NAME-Q4_K_M.gguf, from the folder NAME/ or
# a checkpoint NAME.pt, NAME.safetensors and so on; the best model of a size, such as NAME.11.5G.gguf; and a folder's
# projector, mmproj-NAME-F16.gguf. `include ck.mk` in a Makefile, or `make -f ck.mk`. These variables may be set for all
# targets or for some:
#   CK_CAST_FLAGS     options for ck-cast, such as --imatrix FILE
#   CK_HF_FLAGS       options for ck-hf
#   CK_PLAN_FLAGS     options for ck-plan, such as --types LIST; it gets CK_CAST_FLAGS too
#   CK_PARTS          build in this many parts, each a job of its own; a rerun makes only those that are missing
#   CK_SPLIT          a GGUF over this size, such as 48G, becomes numbered shards
#   CK_IMATRIX_FLAGS  options for llama-imatrix, such as -ngl 99
# These decide which rules there are, so set them before the include, or on the command line:
#   CK_TYPES          the types and sizes that the target NAME.release builds
#   CK_MMPROJ_TYPES   the types of the projectors that it builds
#   CK_CALIBRATION    a text file, from which llama-imatrix makes NAME.imatrix.gguf for every quantized GGUF

.DELETE_ON_ERROR:
export CK_CAST_FLAGS CK_HF_FLAGS CK_PLAN_FLAGS CK_PARTS CK_SPLIT

ck_makefile := $(lastword $(MAKEFILE_LIST))
ck_first_makefile := $(firstword $(MAKEFILE_LIST))
ck_default_goal := $(.DEFAULT_GOAL)
ck_flag = $(strip $(foreach flag,$1,$(findstring $(flag),$(firstword -$(MAKEFLAGS)))))

# Before 4.4, make shares its job slots only with a line that starts with +. But it runs such a line even under -n.
ck_share := $(if $(call ck_flag,n q t),,+)

ck_space := $() $()
define ck_newline


endef
# One word for the shell, whatever it holds. Make would run what follows a line break as a command.
ck_quote = $(if $(findstring $(ck_newline),$1),$(error a name has a line break in it))'$(subst ','\'',$1)'
ck_target = $(call ck_quote,$@)

# $(call ck_list,TARGET,STAGE): the file, less its suffix, in which a stage lists what it read. The list is .new until
# the target is whole, and then .d, so that a failed build cannot make the old target look up to date.
ck_list = $(call ck_quote,.ck/$(subst $(ck_space),+,$(subst /,+,$1)).$2)
ck_deps = --deps $(call ck_list,$@,$1).new --deps-target $(ck_target)
ck_begin = mkdir -p .ck && : >$(call ck_list,$@,hf).new && : >$(call ck_list,$@,cast).new
ck_end = $(foreach stage,hf cast,mv $(call ck_list,$@,$(stage)).new $(call ck_list,$@,$(stage)).d &&) :

# $(call ck_stream,SOURCE,TYPE,FORMAT,FIRST,CAST): a pipeline without its packer. FIRST and CAST are options for the
# first stage and for ck-cast. A folder's SOURCE is its config.json.
ck_is_folder = $(findstring /config.json//,$1//)
ck_input = -- $(call ck_quote,$(if $(call ck_is_folder,$1),$(subst /config.json//,/,$1//),$1))
ck_cast = ck-cast $(call ck_deps,cast) $5 $(if $(ck_size),$(ck_planned_flags),$(CK_CAST_FLAGS))
ck_hf = ck-hf $(call ck_deps,hf) $(CK_HF_FLAGS)
ck_stream = $(if $(and $(call ck_is_folder,$1),$(filter gguf,$3)),$(ck_hf) $4 $(ck_input) | $(ck_cast) $2,$(ck_cast) \
	$4 $2 $(ck_input))
ck_pack = ck-pack-$1$(if $(and $(CK_SPLIT),$(filter gguf,$1)), --split $(CK_SPLIT) --if-needed) -o $(ck_target)

ifndef ck_whole

ck_types := $(shell ck-cast --describe | awk '$$1 == "choices" { print $$2 "/" toupper($$2) }')
ck_formats := gguf safetensors pt npz fdl
# The first that exists is the source.
ck_sources := /config.json .safetensors .pt .pth .ckpt .bin .gguf .npz .onnx .keras .h5 .cks
ifeq ($(ck_types),)
$(error ck.mk needs ck-cast on the PATH)
endif
ck_lower = $(firstword $(subst /, ,$1))
ck_upper = $(lastword $(subst /, ,$1))
ck_hub_name = $(or $(call ck_upper,$(filter $1/% %/$1,$(ck_types))),$(error ck-cast has no type '$1'))

ck_early = $(CK_TYPES)/$(CK_MMPROJ_TYPES)/$(CK_CALIBRATION)
ck_early_seen := $(ck_early)
ck_check_early = $(if $(subst $(ck_early_seen),,$(ck_early)),\
	$(error set CK_TYPES and CK_MMPROJ_TYPES and CK_CALIBRATION before including ck.mk))

# $(call ck_calibrated,TYPE,FORMAT): whether it takes the importance matrix.
ck_calibrated = $(and $(CK_CALIBRATION),$(filter gguf,$2),$(filter-out keep f64 f32 f16 bf16 q8_0,$1))
ck_imatrix = $(if $(ck_calibrated),$(if $(ck_size),$(call ck_unsized,$(ck_size)),$*).imatrix.gguf)
ck_imatrix_option = $(if $(ck_imatrix),--imatrix $(call ck_quote,$(ck_imatrix)))

# While a size is built, ck_size is that size. The plan takes in the rules of CK_CAST_FLAGS, so ck-cast must not get them
# again. An unchanged plan keeps its date, so that finished parts stay fresh.
ck_plan_file = $(call ck_list,$@,plan)
ck_planned_flags = --best --rule-file $(ck_plan_file) \
	$(filter-out --rule=%,$(subst --rule$(ck_space),--rule=,$(strip $(CK_CAST_FLAGS))))
ck_planner = ck-plan --size $(ck_size) $(ck_imatrix_option) $(filter-out --best --pure --sort,$(CK_CAST_FLAGS)) \
	$(CK_PLAN_FLAGS) -o $(ck_plan_file).new
ck_plan = mkdir -p .ck && $(if $(call ck_is_folder,$<),ck-hf -q $(CK_HF_FLAGS) $(call ck_input,$<) | $(ck_planner),\
	$(ck_planner) $(call ck_input,$<)) && { cmp -s $(ck_plan_file).new $(ck_plan_file) || \
	mv $(ck_plan_file).new $(ck_plan_file); } && rm -f $(ck_plan_file).new && \
	recipe=$$(sed -n 's/^. nearest recipe: //p' $(ck_plan_file)) &&

# Parts are left to a second make, which names each of them in a rule. So their names must be plain words to make.
ck_plain = $(if $(strip $(word 2,x$1x) $(foreach c,; : = $$ % * ? [ | \ $(ck_others),$(findstring $c,$1))),\
	$(error CK_PARTS cannot take the name '$1'))$(call ck_quote,$1)
ck_others := ( \#
ck_in_parts = $(MAKE) --no-print-directory -f $(call ck_quote,$(ck_makefile)) ck_whole=$(call ck_plain,$@) \
	ck_source=$(call ck_plain,$<) ck_type=$1 ck_format=$2 ck_importances=$(call ck_plain,$(ck_imatrix)) \
	$(if $(ck_size),CK_CAST_FLAGS=$(call ck_quote,$(subst $$,$$$$,$(ck_planned_flags))))
ck_at_once = $(ck_begin) && $(call ck_stream,$<,$1,$2,,$(ck_imatrix_option)) | $(call ck_pack,$2) && $(ck_end)

# Make hands a target's variables down to its prerequisites. So a model that is built for another is left to a second
# make, which starts from the environment that this one had. ck_depth has a word for each model on the way down.
ck_settings := CK_CAST_FLAGS CK_HF_FLAGS CK_PLAN_FLAGS CK_PARTS CK_SPLIT
ck_environment := $(foreach name,$(ck_settings),$(name)=$(call ck_quote,$(shell printenv $(name))))
ck_inherits = $(and $(word 2,$(ck_depth)),$(strip $(foreach name,$(ck_settings),$($(name)))))
ck_afresh = $(ck_environment) $(MAKE) --no-print-directory -f $(call ck_quote,$(ck_first_makefile)) -- $(ck_target)

# A model in shards has no file of the target's name, so make cannot tell that they are up to date.
ck_shards_fresh = $(and $(CK_SPLIT),$(if $(call ck_flag,B),,1),$(shell name=$(ck_target) && \
	set -- "$${name%.gguf}"-00001-of-*.gguf && ck-list -- "$$@" >/dev/null 2>&1 && \
	[ -z "$$(find -L $(foreach input,$^,$(call ck_quote,$(abspath $(input)))) -prune -newer "$$1" 2>&1)" ] && echo 1))

# $(call ck_build,TYPE,FORMAT)
ck_build = $(ck_check_early)$(if $(ck_shards_fresh),,$(ck_share)$(if $(ck_inherits),$(ck_afresh),$(if \
	$(ck_size),$(ck_plan) )$(if $(CK_PARTS),$(ck_in_parts),$(ck_at_once))))
ck_projector = $(ck_share)$(ck_begin) && $(ck_hf) --mmproj $(call ck_input,$<) | ck-cast $1 | ck-pack-gguf -o $(ck_target) \
	&& $(ck_end)

# llama-imatrix reads a file, so it gets a q8_0 model that lasts as long as the recipe.
LLAMA_IMATRIX ?= llama-imatrix
ck_calibrate = $(ck_share)$(ck_begin) && trial=$(call ck_list,$@,trial) && trap 'rm -f "$$trial".*' EXIT && \
	trap 'exit 1' HUP INT TERM && $(call ck_stream,$<,q8_0,gguf) | ck-pack-gguf -o "$$trial.model" && \
	$(LLAMA_IMATRIX) -m "$$trial.model" -f $(call ck_quote,$(CK_CALIBRATION)) -o "$$trial.gguf" $(CK_IMATRIX_FLAGS) && \
	mv -- "$$trial.gguf" $(ck_target) && $(ck_end)

# $(call ck_rule,TARGET,PREREQUISITES,RECIPE). Precious, or make would delete what it built on the way to a release.
define ck_rule
$1: $2
	$3
.PRECIOUS: $1
endef
# $(call ck_model_rules,TARGET,TYPE,FORMAT)
ck_model_rules = $(eval $1: ck_depth += model)$(foreach source,$(ck_sources),$(eval $(call ck_rule,$1,%$(source) \
	$(if $(call ck_calibrated,$2,$3),%.imatrix.gguf),$$(call ck_build,$2,$3))))

$(foreach names,$(ck_types),$(foreach type,$(call ck_lower,$(names)),\
	$(foreach format,$(ck_formats),$(call ck_model_rules,%.$(type).$(format),$(type),$(format)))\
	$(call ck_model_rules,%-$(call ck_upper,$(names)).gguf,$(type),gguf)\
	$(foreach name,$(subst /, ,$(names)),\
		$(eval $(call ck_rule,mmproj-%-$(name).gguf,%/config.json,$$(call ck_projector,$(type)))))))

ifneq ($(CK_CALIBRATION),)
%.imatrix.gguf: private override CK_CAST_FLAGS =
$(foreach source,$(ck_sources),$(eval $(call ck_rule,%.imatrix.gguf,%$(source) $$(CK_CALIBRATION),$$(ck_calibrate))))
endif

ck_units := K M G T KiB MiB GiB TiB
ck_digits := 0 1 2 3 4 5 6 7 8 9
# $(call ck_without,WORDS,TEXT)
ck_without = $(if $1,$(call ck_without,$(wordlist 2,99,$1),$(subst $(firstword $1),,$2)),$2)
# $(call ck_as_size,WORD): the word, if it is a number and a unit.
ck_as_size = $(and $(filter $(addsuffix %,$(ck_digits)),$1),$(filter $(ck_units),$(call ck_without,. $(ck_digits),$1)),$1)
# The size in the target's name, if it has no fraction, and if it has one; and the name less a size.
ck_head = $(basename $(subst $(ck_space),+,$@))
ck_whole_size = $(call ck_as_size,$(patsubst .%,%,$(suffix $(ck_head))))
ck_fraction_size = $(and $(ck_whole_size),$(call ck_as_size,$(patsubst .%,%,$(suffix $(basename $(ck_head)))$(suffix $(ck_head)))))
ck_unsized = $(subst .$1.gguf//,,$@//)
# $(call ck_size_needs,SIZE,SOURCE). Without a size, it is a file that cannot exist, so that make passes over the rule.
ck_size_needs = $(if $1,$(foreach end,$2 $(if $(CK_CALIBRATION),.imatrix.gguf),\
	$(subst $(ck_space),\$(ck_space),$(call ck_unsized,$1))$(end)),/dev/null/no-size)
ck_build_size = $(foreach ck_size,$1,$(call ck_build,"$$recipe",gguf))
ck_size_rules = $(foreach unit,$(ck_units),$(foreach digit,$(ck_digits),$(eval %$(digit)$(unit).gguf: ck_depth += model))\
	$(foreach form,fraction whole,$(foreach source,$(ck_sources),$(eval $(call ck_rule,%$(unit).gguf,$$$$(call \
	ck_size_needs,$$$$(ck_$(form)_size),$(source)),$$(call ck_build_size,$$(ck_$(form)_size)))))))

%.release: $(foreach type,$(CK_TYPES),%$(if $(call ck_as_size,$(type)),.$(type),-$(call ck_hub_name,$(type))).gguf) \
	$(foreach type,$(CK_MMPROJ_TYPES),mmproj-%-$(call ck_hub_name,$(type)).gguf)
	@:$(ck_check_early)$(if $(CK_TYPES)$(CK_MMPROJ_TYPES),,$(error set CK_TYPES to the types of the release))

else

ck_parts := $(foreach k,$(shell seq $(call ck_quote,$(CK_PARTS))),$(ck_whole).$k-of-$(CK_PARTS).cks)
ck_default_goal := $(ck_whole)
ifeq ($(ck_parts),)
$(error CK_PARTS is '$(CK_PARTS)', not a number of parts)
endif

# The whole takes over the first part's lists of inputs, and the parts go.
$(ck_whole): $(ck_parts)
	$(call ck_pack,$(ck_format)) -- $(foreach part,$(ck_parts),$(call ck_quote,$(part)))
	@$(foreach stage,hf cast,sed 's/\.1-of-$(CK_PARTS)\.cks:/:/' $(call ck_list,$<,$(stage)).d >$(call ck_list,$@,$(stage)).d &&) :
	@rm -f -- $(call ck_list,$@,flags) $(foreach part,$(ck_parts),$(call ck_quote,$(part)) $(call ck_list,$(part),)*.d)

# Parts that an earlier run left are stale if its flags were others. This file changes only when they do.
ck_flags := .ck/$(subst /,+,$(ck_whole)).flags
ck_flags_text = $(call ck_quote,$(ck_importances) $(CK_HF_FLAGS) | $(CK_CAST_FLAGS))
.PHONY: ck_always
$(ck_flags): ck_always
	@mkdir -p .ck && [ "$$(cat $(ck_target) 2>/dev/null)" = $(ck_flags_text). ] || printf '%s.' $(ck_flags_text) >$(ck_target)

ck_part_options = $(if $(ck_importances),--imatrix $(call ck_quote,$(ck_importances))) --checksum -o $(ck_target)
$(ck_parts): $(ck_whole).%-of-$(CK_PARTS).cks: $(ck_source) $(ck_flags)
	$(ck_share)$(ck_begin) && $(call ck_stream,$(ck_source),$(ck_type),$(ck_format),--part $*/$(CK_PARTS),$(ck_part_options)) \
		&& $(ck_end)

endif

include $(wildcard .ck/*.d)

# No pattern can take a name and a size apart, so these rules need .SECONDEXPANSION. That would also expand each later
# rule's prerequisites twice, and run a $(shell) in a file's name. So they are made from GNUMAKEFLAGS, which make expands
# once it has read every makefile.
ifndef ck_whole
ck_own_flags := $(GNUMAKEFLAGS)
override GNUMAKEFLAGS = $(ck_own_flags) $(eval .SECONDEXPANSION:)$(strip $(ck_size_rules))
endif
.DEFAULT_GOAL := $(ck_default_goal)

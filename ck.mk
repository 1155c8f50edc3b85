# Rules that build NAME.TYPE.FORMAT, such as model.q4_k_m.gguf, or the hub's NAME-Q4_K_M.gguf, from the folder NAME/ or
# a checkpoint NAME.pt, NAME.safetensors and so on; and a folder's projector, mmproj-NAME-F16.gguf. `include ck.mk` in a
# Makefile, or `make -f ck.mk`. These variables may be set for all targets or for some:
#   CK_CAST_FLAGS     options for ck-cast, such as --imatrix FILE
#   CK_HF_FLAGS       options for ck-hf
#   CK_PARTS          build in this many parts, each a job of its own; a rerun makes only those that are missing
#   CK_SPLIT          a GGUF over this size, such as 48G, becomes numbered shards
#   CK_IMATRIX_FLAGS  options for llama-imatrix, such as -ngl 99
# These decide which rules there are, so set them before the include, or on the command line:
#   CK_TYPES          the types that the target NAME.release builds
#   CK_MMPROJ_TYPES   the types of the projectors that it builds
#   CK_CALIBRATION    a text file, from which llama-imatrix makes NAME.imatrix.gguf for every quantized GGUF

.DELETE_ON_ERROR:
export CK_CAST_FLAGS CK_HF_FLAGS CK_PARTS CK_SPLIT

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
ck_cast = ck-cast $(call ck_deps,cast) $5 $(CK_CAST_FLAGS)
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
ck_imatrix = $(if $(ck_calibrated),$*.imatrix.gguf)

# Parts are left to a second make, which names each of them in a rule. So their names must be plain words to make.
ck_plain = $(if $(strip $(word 2,x$1x) $(foreach c,; : = $$ % * ? [ | \ $(ck_others),$(findstring $c,$1))),\
	$(error CK_PARTS cannot take the name '$1'))$(call ck_quote,$1)
ck_others := ( \#
ck_in_parts = $(MAKE) --no-print-directory -f $(call ck_quote,$(ck_makefile)) ck_whole=$(call ck_plain,$@) \
	ck_source=$(call ck_plain,$<) ck_type=$1 ck_format=$2 ck_importances=$(call ck_plain,$(ck_imatrix))
ck_at_once = $(ck_begin) && $(call ck_stream,$<,$1,$2,,$(if $(ck_imatrix),--imatrix $(call ck_quote,$(ck_imatrix)))) \
	| $(call ck_pack,$2) && $(ck_end)

# Make hands a target's variables down to its prerequisites. So a model that is built for another is left to a second
# make, which starts from the environment that this one had. ck_depth has a word for each model on the way down.
ck_settings := CK_CAST_FLAGS CK_HF_FLAGS CK_PARTS CK_SPLIT
ck_environment := $(foreach name,$(ck_settings),$(name)=$(call ck_quote,$(shell printenv $(name))))
ck_inherits = $(and $(word 2,$(ck_depth)),$(strip $(foreach name,$(ck_settings),$($(name)))))
ck_afresh = $(ck_environment) $(MAKE) --no-print-directory -f $(call ck_quote,$(ck_first_makefile)) -- $(ck_target)

# A model in shards has no file of the target's name, so make cannot tell that they are up to date.
ck_shards_fresh = $(and $(CK_SPLIT),$(if $(call ck_flag,B),,1),$(shell name=$(ck_target) && \
	set -- "$${name%.gguf}"-00001-of-*.gguf && ck-list -- "$$@" >/dev/null 2>&1 && \
	[ -z "$$(find -L $(foreach input,$^,$(call ck_quote,$(abspath $(input)))) -prune -newer "$$1" 2>&1)" ] && echo 1))

# $(call ck_build,TYPE,FORMAT)
ck_build = $(ck_check_early)$(if $(ck_shards_fresh),,$(ck_share)$(if $(ck_inherits),$(ck_afresh),$(if \
	$(CK_PARTS),$(ck_in_parts),$(ck_at_once))))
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

%.release: $(foreach type,$(CK_TYPES),%-$(call ck_hub_name,$(type)).gguf) \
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
.DEFAULT_GOAL := $(ck_default_goal)

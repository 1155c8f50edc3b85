# Rules that build NAME.TYPE.FORMAT, such as model.q4_k_m.gguf, from the folder NAME/ or a checkpoint NAME.pt,
# NAME.safetensors and so on. `include ck.mk` in a Makefile, or `make -f ck.mk`. These variables may be set for all
# targets or for some:
#   CK_CAST_FLAGS  options for ck-cast, such as --imatrix FILE
#   CK_HF_FLAGS    options for ck-hf
#   CK_PARTS       build in this many parts, each a job of its own; a rerun makes only those that are missing

.DELETE_ON_ERROR:
export CK_CAST_FLAGS CK_HF_FLAGS CK_PARTS

ck_makefile := $(lastword $(MAKEFILE_LIST))
ck_default_goal := $(.DEFAULT_GOAL)

# Before 4.4, make shares its job slots only with a line that starts with +. But it runs such a line even under -n.
ck_share := $(if $(strip $(foreach flag,n q t,$(findstring $(flag),$(firstword -$(MAKEFLAGS))))),,+)

# $(call ck_rules,TARGET,STAGE): the file in which a stage lists what it read.
ck_rules = .ck/$(subst /,+,$1).$2.d
ck_deps = --deps '$(call ck_rules,$@,$1)' --deps-target '$@'

# The old target goes first: if the build then fails, its new list of inputs cannot make it look up to date.
ck_begin = @mkdir -p .ck && rm -f '$@' '$(call ck_rules,$@,hf)' '$(call ck_rules,$@,cast)'

# $(call ck_stream,SOURCE,TYPE,FORMAT,OPTIONS): a pipeline without its packer. OPTIONS go to the first stage.
ck_folder = $(if $(filter %/config.json,$1),$(dir $1))
ck_cast = ck-cast $(call ck_deps,cast) $(CK_CAST_FLAGS)
ck_stream = $(if $(and $(call ck_folder,$1),$(filter gguf,$3)),ck-hf $(call ck_deps,hf) $(CK_HF_FLAGS) $4 '$(dir $1)' \
	| $(ck_cast) $2,$(ck_cast) $4 $2 '$(or $(call ck_folder,$1),$1)')

ifndef ck_whole

ck_types := $(shell ck-cast --describe | awk '$$1 == "choices" { print $$2 }')
ck_formats := gguf safetensors pt npz fdl
# The first that exists is the source.
ck_sources := /config.json .safetensors .pt .pth .ckpt .bin .gguf .npz .onnx .keras .h5 .cks
ifeq ($(ck_types),)
$(error ck.mk needs ck-cast on the PATH)
endif

# $(call ck_build,TYPE,FORMAT). Parts are left to a second make, which can name each of them in a rule.
ck_at_once = $(call ck_stream,$<,$1,$2) | ck-pack-$2 -o '$@'
ck_in_parts = $(MAKE) --no-print-directory -f '$(ck_makefile)' ck_whole='$@' ck_source='$<' ck_type=$1 ck_format=$2
ck_build = $(ck_share)$(if $(CK_PARTS),$(ck_in_parts),$(ck_at_once))

define ck_pattern
%.$1.$2: %$3
	$$(ck_begin)
	$$(call ck_build,$1,$2)
endef
$(foreach type,$(ck_types),$(foreach format,$(ck_formats),$(foreach source,$(ck_sources),\
	$(eval $(call ck_pattern,$(type),$(format),$(source))))))

else

ck_parts := $(foreach k,$(shell seq '$(CK_PARTS)'),$(ck_whole).$k-of-$(CK_PARTS).cks)
ck_default_goal := $(ck_whole)
ifeq ($(ck_parts),)
$(error CK_PARTS is '$(CK_PARTS)', not a number of parts)
endif

# The whole takes over the first part's lists of inputs, and the parts go.
$(ck_whole): $(ck_parts)
	ck-pack-$(ck_format) -o '$@' $(ck_parts:%='%')
	@sed 's/\.1-of-$(CK_PARTS)\.cks:/:/' '$(call ck_rules,$<,'*')' >'$(call ck_rules,$@,cast)'
	@rm -f $(foreach part,$(ck_parts),'$(part)' '$(call ck_rules,$(part),'*')')

$(ck_parts): $(ck_whole).%-of-$(CK_PARTS).cks: $(ck_source)
	$(ck_begin)
	+$(call ck_stream,$(ck_source),$(ck_type),$(ck_format),--part $*/$(CK_PARTS)) --checksum -o '$@'

endif

include $(wildcard .ck/*.d)
.DEFAULT_GOAL := $(ck_default_goal)

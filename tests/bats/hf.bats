#!/usr/bin/env bats
load helpers

HF=$FIXTURES/hf

# model TYPE [KEY VALUE]...: makes the folder m, and changes its config.json.
model() {
	rm -rf m && mkdir m
	cp "$HF"/llama/tokenizer*.json m
	if [ -d "$HF/types/$1" ]; then cp "$HF/types/$1"/* m; else cp "$HF/$1"/* m; fi
	shift
	configure "$@"
}

# configure [KEY VALUE]...: of two members with one key, the later counts.
configure() {
	while (($#)); do
		printf '%s, "%s": %s\n}\n' "$(sed '$d' m/config.json)" "$1" "$2" >config.json
		mv config.json m/config.json
		shift 2
	done
}

keys() {
	ck-hf --dry-run "$@" | ck-list --meta
}

# key NAME [FOLDER]
key() {
	keys "${2:-m}" | awk -F'\t' -v name="$1" '$1 == name { print $NF }'
}

# refuses REGEX TYPE [KEY VALUE]...
refuses() {
	model "${@:2}"
	fails "^ck-hf: m[:/].*$1" ck-hf m -o out.cks
	[ ! -e out.cks ]
}

# own_keys TYPE: a pattern for the keys that the converter leaves to llama.cpp's defaults, with the values that they need.
own_keys() {
	local size=8 more='^$'
	case $1 in
	gemma2) more='sliding_window_pattern 2$|freq_base 10000$' ;;
	gemma3_text) more='sliding_window_pattern 2$' ;;
	mixtral | qwen2 | phi3) size=2 ;;
	gpt2 | bert) size=2 more='head_count_kv 4$' ;;
	esac
	echo "\.vocab_size (300|65)$|\.((key|value)_length|rope.dimension_count) $size$|$more"
}

@test "models that transformers saved give the tensors and keys that llama.cpp's converter gives" {
	for type in "$HF"/types/*; do
		type=${type##*/}
		echo "$type"
		model "$type"
		ck-hf m -o m.cks
		equal "$(ck-list m.cks | cut -f1,2 | tr '\t' : | paste -sd' ')" "$(sed -n 1p m/expected.txt)"
		equal "$(digest m.cks)" "$(sed -n 2p m/expected.txt)"
		ck-list --meta m.cks | awk -F'\t' '{ print $1, $NF ~ /^[0-9]/ ? sprintf("%g", $NF) : $NF }' | tr -d '"' >got
		tail -n +3 m/expected.txt | tr -d '"' >wanted
		equal "$(grep -vxFf got wanted)" ""
		equal "$(grep -vE '^(general|tokenizer)\.' got | grep -vxFf wanted | grep -vE "$(own_keys "$type")")" ""
	done
}

@test "shards go to a quantized GGUF in one pipeline" {
	ck-hf "$HF/llama" | ck-cast -q q4_k_m | ck-pack-gguf -o out.gguf
	equal "$(ck-list out.gguf | grep -F blk.0.ffn_down | cut -f2)" q4_k
	equal "$(names out.gguf | cut -d' ' -f1-4)" "output.weight output_norm.weight token_embd.weight blk.0.attn_k.weight"
}

@test "the bytes depend on neither the folder's place nor the threads" {
	mkdir elsewhere && cp -r "$HF/moe" elsewhere
	ck-hf -j1 "$HF/moe" -o a.cks
	(cd elsewhere/moe && ck-hf -j3 . -o ../../b.cks)
	cmp a.cks b.cks
}

@test "weights can come from other files, or down a pipe in their own order" {
	mkdir llama && cp "$HF"/llama/{config.json,gen*,tok*,chat*,README.md} llama
	ck-hf "$HF/llama" -o want.cks
	ck-hf llama "$HF"/llama/*.safetensors | cmp - want.cks
	ck-extract "$HF/llama" | ck-hf llama - >piped.cks
	[ "$(names piped.cks)" != "$(names want.cks)" ]
	ck-diff piped.cks want.cks
}

@test "one file beside older shards is what is read, as in transformers" {
	model qwen3
	ck-hf m -o want.cks
	cp "$HF"/llama/model* m
	exits 0 'read model.safetensors, as transformers does, and not the shards' ck-hf m -o got.cks
	cmp got.cks want.cks
	rm m/model-*
	ck-hf m 2>&1 | cmp - want.cks
}

@test "an earlier stage's parts cannot lose the experts" {
	ck-extract --part 1/2 "$HF/moe" -o 1.cks
	fails 'part' ck-hf "$HF/moe" 1.cks
}

@test "1,024 experts are taken, and no more" {
	model qwen3_moe num_local_experts 1024
	equal "$(ck-hf --explain m | grep -c ^refusal)" 0
	refuses '1025 experts' qwen3_moe num_local_experts 1025
}

@test "parts join into the whole" {
	for part in 1 2 3; do ck-hf --part $part/3 "$HF/moe" -o $part.cks; done
	ck-extract 1.cks 2.cks 3.cks | cmp - <(ck-hf "$HF/moe")
}

@test "the model card gives the licence, and the folder the name" {
	equal "$(key general.license "$HF/llama") $(key general.name "$HF/llama/")" "mit llama"
	model llama
	printf '%s\r\n' --- 'license: "other" # why not' "license_name: 'tiny: 1.0'" 'tags: [a b, "c,d"]' language: '  - en' \
		'  # and' '  - fr' 'model_name: Tiny #1' 'widget:' '  - license: no' --- 'license: late' >m/README.md
	equal "$(key general.license)|$(key general.license.name)|$(key general.name)" "other|tiny: 1.0|Tiny"
	equal "$(key general.tags) $(key general.languages)" '["a b", "c,d"] ["en", "fr"]'
	printf '# No front matter\n---\nlicense: mit\n---\n' >m/README.md
	equal "$(key general.license)" ""
	mkdir -p models--someone--Tiny-1B/snapshots && mv m models--someone--Tiny-1B/snapshots/0123abc
	equal "$(key general.name models--*/snapshots/*)" Tiny-1B
}

@test "a model card's scalars may run over several lines; what cannot be read is named" {
	model llama
	printf '%s\n' --- 'license_link: >-' '  https://example.org/a#b' 'model_name: My long' '  name' license: '  "two' \
		'  words"' 'license_name: |' '  Own terms' --- >m/README.md
	equal "$(key general.license.link)|$(key general.name)|$(key general.license)|$(key general.license.name)" \
		'https://example.org/a#b|My long name|two words|Own terms'
	printf '%s\n' --- 'license: *anchor' --- >m/README.md
	exits 0 'README.md: license is in a form of YAML that ck does not read' ck-hf m
	echo 'version https://git-lfs.github.com/spec/v1' >m/README.md
	exits 0 'README.md: is a Git LFS pointer' ck-hf m
}

@test "the checkpoint's own metadata is left behind, and its sampling settings are carried" {
	model llama
	echo '{"top_k": 20, "temperature": 0.5, "top_p": null, "repetition_penalty": 1.25}' >m/generation_config.json
	equal "$(key format)|$(key general.sampling.top_k) $(key general.sampling.temp) $(key general.file_type)" "|20 0.5 32"
	equal "$(key general.sampling.penalty_repeat)" 1.25
}

@test "the rope settings of transformers 4 are read" {
	model qwen2 rope_parameters null rope_theta 77 rope_scaling '{"type": "yarn", "factor": 2}'
	equal "$(key qwen2.rope.freq_base) $(key qwen2.rope.scaling.type) $(key qwen2.rope.scaling.factor)" "77 yarn 2"
	model gemma3_text rope_parameters null rope_local_base_freq 55
	equal "$(key gemma3.rope.freq_base_swa)" 55
}

@test "rope_scaling added by hand to a config of transformers 5 keeps its base" {
	model qwen3 rope_parameters '{"rope_theta": 77}' rope_scaling '{"rope_type": "yarn", "factor": 4}'
	equal "$(key qwen3.rope.freq_base) $(key qwen3.rope.scaling.type)" "77 yarn"
	configure rope_scaling '{"factor": 4}'
	exits 0 'factor is not carried, as transformers ignores it with rope_type default' ck-hf m
}

@test "LongRoPE adds its factors as tensors" {
	model phi3 original_max_position_embeddings 16 rope_scaling '{"type": "su", "long_factor": [3], "short_factor": [2]}'
	equal "$(ck-hf m | ck-select --only 'rope_*' | ck-dump --raw | od -An -tf4 | xargs)" "3 2"
	[[ $(key phi3.rope.scaling.attn_factor) == 1.41421* ]] # sqrt(1 + ln 16 / ln 16)
}

@test "a window that llama.cpp would ignore limits the context" {
	model mistral sliding_window 100
	exits 0 'sliding_window.*256 to 100' ck-hf -q m
	equal "$(key llama.context_length)" 100
	model qwen2 sliding_window 100
	equal "$(key qwen2.context_length)" 65536
	configure use_sliding_window true layer_types null max_window_layers 0
	equal "$(key qwen2.context_length)" 100
}

@test "a multimodal wrapper gives its language model, and names what is left out" {
	model gemma3_text
	want=$(ck-hf m | digest)
	printf '{"model_type": "gemma3", "text_config": %s}' "$(cat "$HF/types/gemma3_text/config.json")" >m/config.json
	ck-rename --prefix language_model. m -o text.cks
	ck-select --only '*.norm.weight' m | ck-rename --prefix vision_tower. -o tower.cks
	exits 0 'left out vision_tower .*1 tensor$' ck-hf m text.cks tower.cks -o out.cks
	equal "$(digest out.cks)" "$want"
}

@test "a head must be there unless it is tied, and is dropped only if it is a copy" {
	refuses "lm_head.weight' is missing" llama tie_word_embeddings false
	rm -rf m && cp -r "$HF/llama" m && configure tie_word_embeddings true
	exits 0 'lm_head.weight differs from the embedding, so both are kept' ck-hf m -o out.cks
	equal "$(digest out.cks)" "$(ck-hf "$HF/llama" | digest)"
	model gemma2
	ck-select --only '*embed*' m | ck-rename --sub 'model.embed_tokens=lm_head' | ck-cast f8_e5m2 -o head.cks
	fails 'llama.cpp always ties them for gemma2' ck-hf m m head.cks
	model qwen3
	ck-select --only '*embed*' m | ck-rename --sub 'model.embed_tokens=lm_head' -o head.cks
	ck-hf m m head.cks | cmp - <(ck-hf m)
}

@test "missing, stray and misshapen tensors are refused" {
	refuses "'layers.1.input_layernorm.weight' is missing" qwen3 num_hidden_layers 2
	refuses "'model.layers.1.* has no place" gemma3_text num_hidden_layers 1 layer_types null
	refuses "_proj.bias' has no place" llama attention_bias false
	refuses "k_proj.weight' has shape \[16, 8\], but config.json implies \[32, 8\]" mistral num_key_value_heads 4
	model mixtral
	ck-select --exclude '*.11.w2.*' m -o short.cks
	fails "block_sparse_moe.experts.11.w2.weight' is missing" ck-hf m short.cks
	ck-rename --strip model. m -o twice.cks
	fails 'name the same weight' ck-hf m m twice.cks
}

@test "unknown architectures are refused by name" {
	refuses "unsupported architecture 'unheard_of'" llama model_type '"unheard_of"'
	refuses "'LlamaOwnModel'.*auto_map" llama architectures '["LlamaOwnModel"]' auto_map '{}'
}

@test "the class may be FSDP's, or stand in for a wrapper's text_config; any other gets a warning" {
	model gemma3_text
	ck-hf m -o want.cks
	configure model_type '"gemma3"' architectures '["FSDPGemma3ForCausalLM"]'
	ck-hf m 2>&1 | cmp - want.cks
	model llama architectures '["LlamaBiModel"]'
	exits 0 'names the class LlamaBiModel, but is converted as Llama' ck-hf m
	refuses 'needs the object text_config' llama model_type '"llava"' architectures null
}

@test "settings that llama.cpp would ignore are refused by name" {
	refuses "hidden_act is 'relu'" llama hidden_act '"relu"'
	refuses 'norm_topk_prob is false' qwen3_moe norm_topk_prob false
	refuses mlp_only_layers qwen3_moe mlp_only_layers '[0]'
	refuses attention_bias qwen3 attention_bias true
	refuses query_pre_attn_scalar gemma3_text query_pre_attn_scalar 7
	refuses 'layer_types has chunked' gemma3_text layer_types '["chunked", "full_attention"]'
	refuses attn_logit_softcapping gemma2 attn_logit_softcapping null
	refuses scale_attn_by_inverse_layer_idx gpt2 scale_attn_by_inverse_layer_idx true
	refuses position_embedding_type bert position_embedding_type '"relative_key"'
	refuses 'rope_type is llama3' qwen2 rope_scaling '{"rope_type": "llama3"}'
	refuses beta_fast qwen2 rope_scaling '{"rope_type": "yarn", "factor": 2, "beta_fast": 16}'
	refuses partial_rotary_factor llama partial_rotary_factor 0.5
	refuses per_layer_config llama per_layer_config '{"0": {"rms_norm_eps": 1}}'
	refuses 'by the kind of layer' gemma2 rope_parameters '{"sliding_attention": {"rope_theta": 5}}'
	refuses output_gate_type qwen3_5_text output_gate_type '"sigmoid"'
	refuses 'is_causal is false' gemma3_text is_causal false
	refuses mrope_section qwen3_5_text rope_parameters '{"mrope_section": [4, 1, 1]}'
}

@test "nonsense in config.json is an error that names the setting" {
	refuses 'num_attention_heads must be a positive number' llama num_attention_heads 0
	refuses 'n_embd must be a positive number' gpt2 n_embd '"8"'
	refuses 'hidden_size must be a whole number' llama hidden_size 1e30
	refuses 'rms_norm_eps must be' llama rms_norm_eps NaN
	refuses 'num_hidden_layers is 1000000' llama num_hidden_layers 1000000
	refuses 'num_experts_per_tok is 13' mixtral num_experts_per_tok 13
	refuses 'long_factor must list' phi3 rope_scaling '{"type": "longrope", "long_factor": [1, 2]}'
	refuses 'line' llama broken ''
}

@test "sentence-transformers' pooling is carried, or refused" {
	model bert
	ln -s gone m/modules.json
	fails 'modules.json: No such file' ck-hf m
	rm m/modules.json
	echo '[{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]' >m/modules.json
	fails '1_Pooling/config.json, which is missing' ck-hf m
	mkdir m/1_Pooling
	echo '{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}' >m/1_Pooling/config.json
	equal "$(key bert.pooling_type)" 2
	echo '{"pooling_mode": "lasttoken"}' >m/1_Pooling/config.json
	equal "$(key bert.pooling_type)" 3
	echo '{"pooling_mode_max_tokens": true, "pooling_mode_mean_tokens": true}' >m/1_Pooling/config.json
	fails 'only one pooling mode' ck-hf m
	echo '[{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]' >m/modules.json
	fails 'Dense is not supported' ck-hf m
}

@test "what is not a model folder is named" {
	exits 2 'needs a model folder' ck-hf
	fails 'nowhere: No such file' ck-hf nowhere
	fails 'not a folder' ck-hf "$HF/moe/model.safetensors"
	mkdir m && touch m/adapter_config.json
	fails 'm: has no config.json.*ck-lora' ck-hf m
}

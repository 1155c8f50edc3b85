#!/usr/bin/env bats
# ck-hf --mmproj: the processor's files, what is refused, and what a text conversion says of a tower.
load helpers

# with RECORD [SETTING VALUE]: the folder `model`, from that family's record with another value for the setting.
with() {
	rm -rf model
	sed -E -e "s|^link [^ ]* |&$(realpath --relative-to=. "$FIXTURES/families")/|" \
		-e "s/\"${2:-}\": (\[[^]]*\]|[^,}]*)/\"${2:-}\": ${3:-}/g" "$FIXTURES/families/$1.txt" >record
	"$CK_BUILD/tests/tools/unfold" record model
}

key() {
	ck-hf --mmproj model | ck-list --meta | awk -F'\t' -v key="clip.vision.$1" '$1 == key { print $3 }'
}

@test "a tower that llama.cpp would run wrongly is refused" {
	while IFS='|' read -r record setting value message; do
		with "${record}_mmproj" "$setting" "$value"
		run -1 ck-hf --mmproj model -o out.cks
		[[ ${lines[-1]} =~ $message ]] || equal "$output" "$message"
		[ ! -e out.cks ]
	done <<-'EOF'
		gemma3|hidden_act|"relu"|activation is 'relu'
		gemma3|intermediate_size|96|would swap its two matrices
		gemma3|image_mean|[0.5]|image_mean of three numbers
		qwen2_5_vl|fullatt_block_indexes|[1, 2]|fullatt_block_indexes is uneven
		qwen2_5_vl|window_size|56|window_size is 56
		qwen3_vl|spatial_merge_size|4|spatial_merge_size is 4
		glm4v|rope_theta|500|rope_theta is 500
		internvl|norm_type|"rms_norm"|RMS norms to InternViT-6B
		internvl_chat|ps_version|"v1"|transposes the image
		llava|vision_feature_layer|-2|vision_feature_layer is -2
		mistral3|content|"other"|has the token .IMG_BREAK.
		mistral3|id|320|the embedding has 320 rows
		lfm2_vl|projector_hidden_act|"silu"|projector_hidden_act is 'silu'
		gemma4-audio|attention_chunk_size|8|attention_chunk_size is 8
	EOF
}

@test "the processor that transformers 5 nests comes before the older file, and one of them is needed" {
	with gemma3_mmproj
	echo '{"image_seq_length": 16}' >model/processor_config.json
	equal "$(key image_mean)" "[0.4, 0.5, 0.6]"
	echo '{"image_processor": {"image_mean": 0.25, "image_std": 1}}' >model/processor_config.json
	equal "$(key image_mean)" "[0.25, 0.25, 0.25]"
	echo '{"image_processor": {"image_mean": 0.25, "do_normalize": false}}' >model/processor_config.json
	equal "$(key image_mean) $(key image_std)" "[0, 0, 0] [1, 1, 1]"
	rm model/*processor_config.json
	fails "has no preprocessor_config.json" ck-hf --mmproj model
}

@test "Qwen's limits on an image's area are carried, up to llama.cpp's 4096 tokens" {
	with qwen3_vl_mmproj
	equal "$(key image_min_pixels) $(key image_max_pixels)" "256 40000"
	with qwen3_vl_mmproj longest_edge 16777216
	equal "$(key image_max_pixels)" $((4096 * 8 * 8))
}

@test "the row of [IMG_BREAK] may be the embedding's first or last" {
	for id in 0 319; do
		with mistral3_mmproj id $id
		ck-hf --mmproj model | ck-select --only v.token_embd.img_break | ck-dump --raw >row
		ck-select --only language_model.model.embed_tokens.weight model | ck-cast --pure f32 | ck-dump --raw >table
		cmp -n 256 row table 0 $((id * 256))
	done
}

@test "a text conversion names the flag that converts what it leaves out" {
	for record in qwen2_vl-published qwen3_vl glm_ocr lighton_ocr internvl_chat; do
		with $record
		run -0 ck-hf model -o out.cks
		[[ $output == *"(vision, which --mmproj converts)"* ]]
	done
}

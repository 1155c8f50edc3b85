#!/usr/bin/env bats
# Draft models and prediction layers, and what Gemma 4, Qwen4-Exp, Llama 4 and their like refuse.
load helpers

# edited RECORD SED_SCRIPT: the folder `model`, from that family's record with its lines so changed.
edited() {
	rm -rf model ./*-target
	sed -E -e "s|^link [^ ]* |&$(realpath --relative-to=. "$FIXTURES/families")/|" -e "$2" "$FIXTURES/families/$1.txt" >record
	"$CK_BUILD/tests/tools/unfold" record model
}

key() {
	ck-list --meta "$2" | awk -F'\t' -v key="$1" '$1 == key { print $3 }'
}

@test "settings that llama.cpp has no key for are refused" {
	while IFS='|' read -r record setting value message; do
		edited "$record" "s/\"$setting\": (\[[^]]*\]|[^,}]*)/\"$setting\": $value/"
		run -1 ck-hf model -o out.cks
		[[ ${lines[-1]} =~ $message ]] || equal "$output" "$message"
	done <<-'END'
		gemma4|num_kv_shared_layers|1|follow a sliding layer and a full one
		gemma4|use_bidirectional_attention|"all"|use_bidirectional_attention
		gemma3n|num_kv_shared_layers|4|after just 20 layers
		gemma3n|intermediate_size|160|noticeably different level
		qwen3_next|norm_topk_prob|false|norm_topk_prob
		qwen4_exp|output_gate_type|null|only sigmoid
		qwen4_exp|ple_layer_ids|[2]|one layer, of linear attention
		gpt_oss|swiglu_limit|5|swiglu_limit
		muse_glimmer|layer_rope_theta|[500, 500, 500]|rope to just the sliding layers
		flint|mlp_only_layers|[1]|dense layers first
		llama4|use_qk_norm|false|unless there are 128 experts
		llama4|attention_chunk_size|64|attention_chunk_size
		mistral-params|head_dim|32, "lerope": true|has lerope
	END
}

@test "an EAGLE3 draft takes its tokenizer, and the layers that it reads, from its target" {
	edited eagle3 's/, "eagle_aux_hidden_state_layer_ids": [^]]*]//'
	fails 'needs --target-model-dir' ck-hf model
	fails 'absent/config.json' ck-hf --target-model-dir absent model
	fails 'is for a draft model' ck-hf --target-model-dir eagle3-target "$FIXTURES/hf/llama"
	rm eagle3-target/config.json
	echo '{"text_config": {"vocab_size": 320, "hidden_size": 32, "num_hidden_layers": 13}}' >eagle3-target/config.json
	ck-hf --target-model-dir eagle3-target model -o draft.cks
	equal "$(key eagle3.target_layers draft.cks)" "[2, 6, 10]"
	equal "$(key tokenizer.ggml.model draft.cks)" gpt2
	edited eagle3 's/^tensor d2t l[0-9]*/tensor d2t l99999/'
	fails "'d2t' points outside the vocabulary" ck-hf --target-model-dir eagle3-target model
}

@test "--mtp refuses a Qwen3.5 that transformers saved without the layer" {
	edited qwen3_5-predicting '/^tensor mtp\./d'
	fails 'the checkpoint has none' ck-hf --mtp model
	ck-hf model -o whole.cks
	equal "$(key qwen35.block_count whole.cks)" 2
}

@test "a prediction layer that pruning has passed over is left out" {
	edited qwen3_5_moe-predicting 's/^(tensor mtp.layers.0.mlp.gate.weight w) 3/\1 6/'
	ck-hf model -o whole.cks 2>log
	grep -q 'another number of experts' log
	equal "$(key qwen35moe.block_count whole.cks)" 2
}

@test "an importance matrix need not cover the prediction layers, which llama-imatrix never runs" {
	ck-select --only 'blk.[07].*' "$FIXTURES/cast/model.gguf" -o two.cks
	fails "no entry for 'blk.7" ck-cast --imatrix "$FIXTURES/cast/imatrix.dat" q2_k_s two.cks
	ck-meta --set llama.nextn_predict_layers:u32=1 two.cks -o predicting.cks
	for type in q2_k_s iq2_xs; do
		ck-cast --imatrix "$FIXTURES/cast/imatrix.dat" $type predicting.cks -o small.cks 2>log
		grep -q "no entry for .*'blk.7" log
	done
}

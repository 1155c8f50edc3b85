load helpers

ADAPTERS=$FIXTURES/adapter
LLAMA=$FIXTURES/hf/llama

# with_setting JQ_FILTER: a copy of the Llama's adapter in ./adapter, with its configuration edited.
with_setting() {
	mkdir -p adapter
	cp "$ADAPTERS/llama/adapter_model.safetensors" adapter
	jq "$1" "$ADAPTERS/llama/adapter_config.json" >adapter/adapter_config.json
}

# renamed SUBSTITUTION: the same, with its tensors renamed.
renamed() {
	with_setting .
	ck-rename --sub "$1" "$ADAPTERS/llama/adapter_model.safetensors" | ck-pack-safetensors -o adapter/adapter_model.safetensors
}

keys() {
	ck-list --meta "$@" | grep -E '^(general\.(architecture|type)|adapter\.)' | sort
}

@test "an adapter equals that of llama.cpp's script, from config.json alone" {
	mkdir base
	cp "$LLAMA/config.json" base
	ck-adapter "$ADAPTERS/llama" base | ck-pack-gguf -o ours.gguf
	equal "$(ck-list ours.gguf | sort)" "$(ck-list "$ADAPTERS/llama.gguf" | sort)"
	equal "$(ck-diff "$ADAPTERS/llama.gguf" ours.gguf | grep -v ^key)" ""
	equal "$(keys ours.gguf)" "$(keys "$ADAPTERS/llama.gguf")"
	ck-adapter "$ADAPTERS/llama" "$LLAMA" | ck-pack-gguf | cmp - ours.gguf
}

@test "rsLoRA goes into alpha, and a module's own alpha into its B" {
	with_setting '.use_rslora=true | .alpha_pattern={k_proj: 16}'
	ck-adapter adapter "$LLAMA" -o out.cks
	equal "$(ck-list --json out.cks | jq '.metadata["adapter.lora.alpha"] * 1000 | round')" 11314 # 8 times the root of 2
	equal "$(ck-diff "$ADAPTERS/llama.gguf" out.cks | grep -v ^key | cut -f2,6,7)" $'blk.0.attn_k.weight.lora_b\t1\t1'
}

@test "a stack of experts is split, and both halves get its A" {
	ck-adapter "$ADAPTERS/moe" "$FIXTURES/hf/moe" -o out.cks
	equal "$(ck-list out.cks | cut -f1,3 | sed 's/blk.0.ffn_//; s/_exps.weight.lora//' | paste -sd' ')" \
		$'down_a\t[12, 2, 32] down_b\t[12, 32, 2] gate_a\t[12, 1, 32] gate_b\t[12, 32, 1] up_a\t[12, 1, 32] up_b\t[12, 32, 1]'
	ck-select --only '*base_layer.lora_A*' "$ADAPTERS/moe/adapter_model.safetensors" >a.cks
	equal "$(ck-select --only '*gate*_a' out.cks | digest)" "$(digest a.cks)"
	equal "$(ck-select --only '*up*_a' out.cks | digest)" "$(digest a.cks)"
	# At rank 1, B is stored as [outputs, experts]. This is output 4 of the second half, for expert 2.
	equal "$(ck-select --only '*up*_b' out.cks | ck-dump --raw | od -An -v -f -w128 | awk 'NR == 3 { print $5 }')" \
		"$(ck-select --only '*base_layer.lora_B*' "$ADAPTERS/moe/adapter_model.safetensors" | ck-cast f32 | ck-dump --raw |
			od -An -v -f -w48 | awk 'NR == 32 + 5 { print $3 }')"
}

@test "what an adapter GGUF cannot hold is refused by name" {
	fails "c_attn.weight' has DoRA.*ck-lora" ck-adapter "$FIXTURES/lora/dora/adapter" "$FIXTURES/hf/types/gpt2"
	fails "embed_tokens.*trainable_token_indices" ck-adapter "$FIXTURES/lora/tokens/adapter" "$LLAMA"
	fails "lora_bias" ck-adapter "$FIXTURES/lora/gpt2/adapter" "$FIXTURES/hf/types/gpt2"
	fails "saved whole" ck-adapter "$FIXTURES/lora/llama/adapter" "$LLAMA"
	fails "both the embedding and the head" ck-adapter "$FIXTURES/lora/gpt2/head" "$FIXTURES/hf/types/gpt2"
	fails "image model" ck-adapter "$FIXTURES/lora/images/kohya.safetensors" "$LLAMA"
}

@test "factors that llama.cpp would ignore are refused" {
	"$CK_BUILD/tests/tools/unfold" "$FIXTURES/families/deepseek_v3.txt" base
	renamed q_proj=kv_a_proj_with_mqa
	fails "attn_kv_a_mqa.weight, whose factors llama.cpp ignores" ck-adapter adapter base
}

@test "an adapter for another model is refused" {
	renamed layers.0.mlp=layers.9.mlp
	fails "layers.9.mlp.down_proj.weight' has no place" ck-adapter adapter "$LLAMA"
	mkdir base
	jq '.intermediate_size *= 2' "$LLAMA/config.json" >base/config.json
	fails "down_proj.weight' do not fit" ck-adapter "$ADAPTERS/llama" base
	exits 2 "needs an adapter" ck-adapter adapter
}

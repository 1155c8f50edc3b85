load helpers

LLAMA=$FIXTURES/lora/llama
GPT2=$FIXTURES/lora/gpt2

# with_setting JQ_FILTER: a copy of the Llama's adapter in ./adapter, with its configuration edited.
with_setting() {
	mkdir -p adapter
	cp "$LLAMA/adapter/adapter_model.safetensors" adapter
	jq "$1" "$LLAMA/adapter/adapter_config.json" >adapter/adapter_config.json
}

# with_tensors COMMAND...: the same, with its tensors passed through a filter.
with_tensors() {
	with_setting .
	"$@" "$LLAMA/adapter/adapter_model.safetensors" | ck-pack-safetensors -o adapter/adapter_model.safetensors
}

@test "a merge equals peft's, on any instruction set and from a pipe" {
	for model in "$LLAMA" "$GPT2"; do
		ck-lora --adapter "$model/adapter" "$model/base" >out.cks
		equal "$(ck-list out.cks)" "$(ck-list "$model/merged")"
		equal "$(digest out.cks)" "$(digest "$model/merged")"
		ck-extract "$model/base" | CK_ISA=scalar ck-lora -j3 --adapter "$model/adapter/adapter_model.safetensors" |
			cmp - out.cks
	done
}

@test "experts, DoRA and retrained tokens merge as in peft" {
	for model in "$FIXTURES"/lora/{experts,stacks,dora,tokens}; do
		ck-lora --adapter "$model/adapter" "$model/base" >out.cks
		ck-diff --tolerance 1e-6 "$model/merged" out.cks
		ck-extract "$model/base" | ck-lora -j3 --adapter "$model/adapter" | cmp - out.cks
	done
}

@test "MiCA and VeLoRA, which differ only in training, merge as LoRA" {
	with_tensors ck-rename --sub '0.self_attn.k_proj.bias=0.self_attn.q_proj.lora_velora_embed'
	jq '.init_lora_weights="mica" | .velora_config={num_groups: 2}' "$LLAMA/adapter/adapter_config.json" >adapter/adapter_config.json
	equal "$(ck-lora --adapter adapter "$LLAMA/base" | ck-diff "$LLAMA/merged" - | grep -v ^key | cut -f2)" \
		model.layers.0.self_attn.k_proj.bias
}

@test "experts and tokens that the base does not have are refused" {
	local experts=$FIXTURES/lora/experts tokens=$FIXTURES/lora/tokens
	ck-select --exclude '*experts.2.*' "$experts/base" >fewer.cks
	fails "for 3 experts" ck-lora --adapter "$experts/adapter" fewer.cks
	cp -r "$tokens/adapter" adapter
	jq '.trainable_token_indices=[19, 2]' "$tokens/adapter/adapter_config.json" >adapter/adapter_config.json
	fails "embed_tokens.*outside its 19 rows" ck-lora --adapter adapter "$tokens/base"
	jq '.trainable_token_indices=[2]' "$tokens/adapter/adapter_config.json" >adapter/adapter_config.json
	fails "embed_tokens.*retrained rows" ck-lora --adapter adapter "$tokens/base"
}

@test "a quantized base is decoded, but only if the adapter changes it" {
	for base in "$FIXTURES"/packed/{gptq-order,awq,ct-4,bnb-fp4,mxfp8}; do
		exits 0 "decoded 1 quantized weight to f32" ck-lora --adapter "$FIXTURES/lora/packed/adapter" "$base" -o out.cks
		ck-cast -q f32 "$base" | ck-lora --adapter "$FIXTURES/lora/packed/adapter" | ck-diff - out.cks
	done
	ck-lora --adapter "$GPT2/adapter" "$GPT2/base" "$FIXTURES/packed/awq" | names | grep -q qweight
}

@test "kohya's and diffusers' adapters merge as in diffusers" {
	cd "$FIXTURES/lora/images"
	for layout in kohya diffusers; do
		ck-lora --adapter "$layout.safetensors" base-whole.safetensors | ck-diff "$layout-whole.safetensors" -
	done
	ck-lora --adapter clip.safetensors base-open_clip.safetensors | ck-diff clip-open_clip.safetensors -
	ck-select --only 'model.*' base-whole.safetensors | ck-rename --strip model.diffusion_model. >"$BATS_TEST_TMPDIR/unet.cks"
	fails "of the text_encoder.*--component" ck-lora --adapter kohya.safetensors "$BATS_TEST_TMPDIR/unet.cks"
	equal "$(ck-lora --adapter kohya.safetensors --component unet "$BATS_TEST_TMPDIR/unet.cks" | digest)" \
		"$(ck-select --only 'model.*' kohya-whole.safetensors | digest)"
	ck-rename --sub 'lora_up.weight=hada_w1_a' kohya.safetensors | ck-pack-safetensors -o "$BATS_TEST_TMPDIR/loha.safetensors"
	fails LoHa ck-lora --adapter "$BATS_TEST_TMPDIR/loha.safetensors" base-whole.safetensors
}

@test "the first pattern that matches decides, among thousands" {
	with_setting '.alpha_pattern = ([range(3000) | {"^model.layers.\(. + 2).mlp.down_proj": 9}] | add) +
		([range(100) | {"layers.\(.).mlp.(up|gate)_proj": 9}] | add) + {"own_proj": 9, "^layers.*": 9, "(x|y)_proj": 9} + .alpha_pattern + {"down_proj": 9}'
	equal "$(ck-lora --adapter adapter "$LLAMA/base" | digest)" "$(digest "$LLAMA/merged")"
}

@test "--scale multiplies the update" {
	equal "$(ck-lora --scale -1 --adapter "$GPT2/adapter" "$GPT2/merged" | digest)" "$(digest "$GPT2/base")"
	exits 2 "scale" ck-lora --scale much --adapter "$GPT2/adapter" "$GPT2/base"
}

@test "the base may lack a prefix, or have one more" {
	for edit in --strip=transformer. --prefix=outer.; do
		equal "$(ck-rename "$edit" "$GPT2/base" | ck-lora --adapter "$GPT2/adapter" | digest)" "$(digest "$GPT2/merged")"
	done
	ck-rename --prefix one. "$GPT2/base" >one.cks
	ck-rename --prefix two. "$GPT2/base" >two.cks
	fails "could be the input's 'one.*' or 'two" ck-lora --adapter "$GPT2/adapter" one.cks two.cks
}

@test "an adapted head is untied from the embedding" {
	exits 0 "tie_word_embeddings" ck-lora --adapter "$GPT2/head" "$GPT2/base" -o out.cks
	equal "$(ck-select --exclude lm_head.weight out.cks | digest)" "$(digest "$GPT2/base")"
	ck-select --only '*wte.weight' "$GPT2/base" | ck-rename --sub '.*=lm_head.weight' >head.cks
	equal "$(ck-select --only lm_head.weight out.cks | digest)" "$(ck-lora --adapter "$GPT2/head" head.cks | digest)"
	[ "$(ck-select --only lm_head.weight out.cks | digest)" != "$(digest head.cks)" ]
}

@test "dry runs and parts" {
	equal "$(ck-extract --dry-run "$LLAMA/base" | ck-lora --adapter "$LLAMA/adapter" | ck-list)" "$(ck-list "$LLAMA/merged")"
	for k in 1 2; do
		ck-lora --part "$k/2" --adapter "$LLAMA/adapter" "$LLAMA/base" >"llama$k.cks"
		ck-extract --part "$k/2" "$GPT2/base" | ck-lora --adapter "$GPT2/adapter" >"gpt$k.cks"
	done
	equal "$(digest llama?.cks)" "$(digest "$LLAMA/merged")"
	equal "$(digest gpt?.cks)" "$(digest "$GPT2/merged")"
	fails "give --part to ck-lora" ck-lora --adapter "$LLAMA/adapter" <(ck-extract --part 1/2 "$LLAMA/base")
}

@test "what addition cannot merge is refused by name" {
	local setting message
	while read -r setting message; do
		with_setting "$setting"
		fails "adapter_config.json.*$message" ck-lora --adapter adapter "$LLAMA/base"
	done <<-'END'
		.use_dora=true DoRA
		.use_tomorrows_lora=true use_tomorrows_lora
		.new_config={"a":1} new_config
		.init_lora_weights="astra" astra
		.peft_type="IA3" IA3
		.init_lora_weights="pissa_niter_4" pissa_niter_4
		.layer_replication=[[0,1]] layer_replication
		del(.lora_alpha) lora_alpha is missing
		.use_rslora="yes" neither true nor false
		.alpha_pattern={"(?!q)_proj":1} regular expression
		.r=8 says 8
	END
}

@test "every tensor of the adapter must be used" {
	with_tensors ck-select --exclude '*1.self_attn.q_proj.lora_B*'
	fails "layers.1.self_attn.q_proj.*no lora_B" ck-lora --adapter adapter "$LLAMA/base"
	with_tensors ck-rename --sub 'layers.1.mlp=layers.2.mlp'
	fails "layers.2.mlp.down_proj.*no such tensor" ck-lora --adapter adapter "$LLAMA/base"
	with_tensors ck-rename --sub '0.self_attn.k_proj.bias=0.stray'
	fails "0.stray.*no such tensor" ck-lora --adapter adapter "$LLAMA/base"
	with_tensors ck-rename --sub '0.self_attn.k_proj.bias=0.self_attn.q_proj.lora_magnitude_vector'
	fails "DoRA" ck-lora --adapter adapter "$LLAMA/base"
}

@test "the wrong base is refused" {
	fails "no such tensor" ck-lora --adapter "$GPT2/adapter" "$LLAMA/base"
	ck-rename --sub 'q_proj.weight=spare' --sub 'k_proj.weight=q_proj.weight' "$LLAMA/base" >narrow.cks
	fails "do not fit" ck-lora --adapter "$LLAMA/adapter" narrow.cks
	ck-cast f64 "$LLAMA/base" >wide.cks
	fails "f64.*ck-cast first" ck-lora --adapter "$LLAMA/adapter" wide.cks
}

@test "an adapter that diverged is refused" {
	cp -r "$GPT2/adapter" adapter
	patch_bytes adapter/adapter_model.safetensors $(($(wc -c <adapter/adapter_model.safetensors) - 4)) '\x00\x00\xc0\x7f'
	fails "c_proj.*NaN" ck-lora --adapter adapter "$GPT2/base"
}

@test "a missing file is named" {
	exits 2 "adapter" ck-lora "$GPT2/base"
	fails "adapter_model.safetensors" ck-lora --adapter "$GPT2/base" "$GPT2/base"
	cp "$GPT2/adapter/adapter_model.safetensors" .
	fails "adapter_config.json" ck-lora --adapter adapter_model.safetensors "$GPT2/base"
}

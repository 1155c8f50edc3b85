load helpers

CAST=$FIXTURES/cast
WEIGHTS=$CAST/fp8/model-00001-of-00002.safetensors
SCALES=$CAST/fp8/model-00002-of-00002.safetensors

expected() {
	awk -v name="$1" '$1 == name { print $2 }' "$CAST/digests.tsv"
}

# types [ARG...]: the dtypes, on one line.
types() {
	ck-list "$@" | cut -f2 | paste -sd' '
}

# type_of NAME: in standard input.
type_of() {
	ck-list | awk -v name="$1" '$1 == name { print $2 }'
}

@test "a float type applies to every float, and rounds as torch does" {
	ck-cast BF16 "$CAST/plain.pt" >out.cks
	equal "$(types out.cks)" "i64 bf16 bf16 bf16 bool"
	equal "$(digest out.cks)" "$(expected plain_bf16)"
}

@test "a block type applies to matrices of whole blocks, and one note counts the rest" {
	exits 0 "f32 for 2 tensors" ck-cast q8_0 "$CAST/plain.pt" -o out.cks
	equal "$(types out.cks)" "i64 f32 f32 q8_0 bool"
	equal "$(ck-select --only weight out.cks | digest)" "$(expected weight_q8_0)"
}

@test "a value that the type cannot hold is an error that names the tensor" {
	fails "'huge'" ck-cast --rule nan=keep f16 "$CAST/wild.safetensors"
	fails "'nan'" ck-cast --rule huge=keep q8_0 "$CAST/wild.safetensors"
}

@test "each recipe gives llama-quantize's file" {
	local want model recipe options
	while read -r want model recipe options; do
		# shellcheck disable=SC2086 # the options are words
		equal "$model $recipe $options $(cd "$CAST" && ck-cast $options "$recipe" "$model" | ck-pack-gguf | sha256sum)" \
			"$model $recipe $options $want  -"
	done <"$CAST/recipes.tsv"
}

@test "a publisher's variant is its recipe with a q8_0 embedding and head" {
	for pair in q2_k_l:q2_k q3_k_xl:q3_k_l q4_k_l:q4_k_m q5_k_l:q5_k_m q6_k_l:q6_k; do
		ck-cast --rule token_embd.weight=q8_0 --rule output.weight=q8_0 "${pair#*:}" "$CAST/model.gguf" >want.cks
		ck-cast "${pair%:*}" "$CAST/model.gguf" | cmp - want.cks
	done
}

@test "an architecture has its own spared tensors and least types" {
	ck-rename --sub 'blk.0.ffn_up=blk.0.hc_attn_fn' --sub 'blk.1.ffn_up=blk.1.attn_q_a' "$CAST/model.gguf" >in.cks
	as() { ck-meta --set "general.architecture=$1" in.cks | ck-cast q4_k_m | ck-select --only '*hc_*' --only '*q_a*' | types; }
	equal "$(as llama)" "q4_k q4_k"
	equal "$(as xing4_0)" "f16 q4_k"
	equal "$(as glm5-next)" "f16 q8_0"
}

@test "an unknown architecture draws a warning" {
	ck-meta --set general.architecture=llama9 "$CAST/model.gguf" >new.cks
	exits 0 "does not know the architecture 'llama9'" ck-cast -q q4_k_m new.cks
	equal "$(ck-cast f32 new.cks 2>&1 >/dev/null)" ""
}

@test "no narrow type reaches a norm, but by a rule" {
	for type in f16 fp16 bf16 f8_e4m3; do
		equal "$(ck-cast --pure "$type" "$CAST/model.gguf" | type_of output_norm.weight)" f32
	done
}

@test "a cast that makes the model larger says what to use" {
	ck-select --only odd "$CAST/plain.pt" | ck-cast bf16 >odd.cks
	exits 0 "larger, 264 B from 132 B.*'odd'.*use bf16" ck-cast -q q8_0 odd.cks
	ck-select --only weight "$CAST/plain.pt" | ck-cast f8_e4m3 >small.cks
	exits 0 "larger, 136 B from 128 B.*smaller type" ck-cast -q q8_0 small.cks
}

@test "a rule file takes comments, and its place among the rules" {
	printf '\xef\xbb\xbf# a plan\r\n\r\n blk.0.ffn_up.* = keep # why\r\nblk.[01].*=Q5_1\r\n*.2.ffn_d?wn.weight=q2_k' >plan
	ck-cast --rule '*.0.attn_qkv*=q4_1' --rule-file plan --rule 'blk.*=q8_0' q4_k_m "$CAST/model.gguf" >out.cks
	equal "$(ck-select --only 'blk.[02].*' out.cks | types)" "f32 q5_1 q4_1 q5_1 f16 f32 q8_0 q8_0 q2_k q8_0"
}

@test "a fault in a rule file names its line" {
	printf 'weight=f16\n\nbias f16\n' >plan
	fails "plan:3: 'bias f16' is not GLOB=TYPE" ck-cast --rule-file plan f32 "$CAST/plain.pt"
	printf '#\r\nwieght=f16\r\n' >plan
	fails "plan:2: 'wieght' matches no tensor" ck-cast --rule-file plan f32 "$CAST/plain.pt"
	: >plan
	fails "plan: is empty" ck-cast --rule-file plan f32 "$CAST/plain.pt"
	fails "is not text" ck-cast --rule-file "$CAST/plain.pt" f32 "$CAST/plain.pt"
	fails "absent" ck-cast --rule-file absent f32 "$CAST/plain.pt"
}

@test "a stream keeps its order, unless it is sorted" {
	ck-extract "$CAST/model.gguf" >in.cks
	equal "$(ck-cast q4_k_m <in.cks | names)" "$(names in.cks)"
	ck-cast q4_k_m "$CAST/model.gguf" >want.cks
	ck-extract "$CAST/model.gguf" | ck-cast --sort q4_k_m | cmp - want.cks
}

@test "dry runs and parts get the types of the whole" {
	ck-extract "$CAST/model.gguf" | ck-cast q4_k_m >whole.cks
	equal "$(ck-extract --dry-run "$CAST/model.gguf" | ck-cast q4_k_m | ck-list)" "$(ck-list whole.cks)"
	for k in 1 2 3; do
		ck-extract --part "$k/3" "$CAST/model.gguf" | ck-cast q4_k_m >"part$k.cks"
	done
	ck-extract part?.cks | cmp - whole.cks
}

@test "the first rule wins, and a wide one leaves norms alone" {
	ck-cast --rule 'blk.0.ffn_up.*=keep' --rule 'blk.0.*=q5_1' --rule 'blk.1.*norm*=f16' q4_k_m "$CAST/model.gguf" >out.cks
	equal "$(ck-select --only 'blk.0.*' out.cks | types)" "f32 q5_1 q5_1 q5_1 f16"
	equal "$(type_of blk.1.attn_norm.weight <out.cks)" f16
	equal "$(type_of blk.3.ffn_down.weight <out.cks)" q6_k
}

@test "a rule reaches integers only if it matches no float" {
	equal "$(ck-cast --rule '*=f16' keep "$CAST/plain.pt" | types)" "i64 f16 f16 f16 bool"
	equal "$(ck-cast --rule index=f32 keep "$CAST/plain.pt" | ck-select --only index | digest)" "$(expected index_f32)"
}

@test "a rule that does nothing is an error" {
	fails "'wieght' matches no tensor" ck-cast --rule wieght=f16 f32 "$CAST/plain.pt"
	fails "earlier rules" ck-cast --rule '*=f16' --rule weight=q8_0 f32 "$CAST/plain.pt"
}

@test "a bad type is a usage error" {
	exits 2 "needs a TYPE" ck-cast
	exits 2 "unknown type 'q9'" ck-cast q9
	exits 2 "cannot quantize" ck-cast q8_k
	exits 2 "cannot cast to i32" ck-cast i32
	exits 2 "GLOB=TYPE" ck-cast --rule weight f32
	exits 2 "is a recipe" ck-cast --rule a=q4_k_m f32
	exits 2 "needs --imatrix" ck-cast q2_k_s
}

@test "a recipe needs an architecture" {
	fails "general.architecture.*ck-hf.*q4_k" ck-cast q4_k_m "$CAST/plain.pt"
}

@test "requantizing warns, and dequantizing does not" {
	ck-cast q8_0 "$CAST/model.gguf" >q8.cks
	exits 0 "requantizing.*loses quality" ck-cast -q q4_0 q8.cks
	equal "$(ck-cast f32 q8.cks 2>&1 >/dev/null)" ""
	ck-cast q8_0 q8.cks | cmp - q8.cks
}

@test "the output has the imatrix's name, but not its folder" {
	ck-cast --imatrix "$CAST/imatrix.gguf" q4_0 "$CAST/model.gguf" >out.cks
	equal "$(ck-list --json out.cks | jq -r '.metadata["quantize.imatrix.file"]')" imatrix.gguf
}

@test "an imatrix that covers part of the model warns" {
	exits 0 "no entry for 28 tensors" ck-cast -q --rule 'blk.0.attn_output.*=q8_0' --imatrix "$CAST/imatrix.dat" q4_0 "$CAST/model.gguf"
	fails "no entry for 'blk.1.*q2_k_s" ck-cast --imatrix "$CAST/imatrix.dat" q2_k_s "$CAST/model.gguf"
}

@test "the lowest types need an imatrix" {
	exits 2 "iq3_xs needs --imatrix, for 'blk.1.ffn_up" ck-cast iq3_xs "$CAST/model.gguf"
	exits 2 "iq2_xs needs --imatrix, for 'blk.0.attn_output" ck-cast --pure iq2_xs "$CAST/model.gguf"
	equal "$(ck-cast --rule '*ffn_up*=iq2_s' q8_0 "$CAST/model.gguf" | type_of blk.0.ffn_up.weight)" iq2_s
	equal "$(ck-cast --pure --imatrix "$CAST/imatrix.gguf" iq1_s "$CAST/model.gguf" | type_of token_embd.weight)" iq1_s
}

@test "a run of zero importances draws a warning, if the type heeds importance" {
	exits 0 "run of zeros, in 8 tensors.*'blk.0.attn_output" ck-cast -q --imatrix "$CAST/imatrix.gguf" q4_0 "$CAST/model.gguf"
	equal "$(ck-cast --imatrix "$CAST/imatrix.gguf" q8_0 "$CAST/model.gguf" 2>&1 >/dev/null)" ""
}

@test "importance matrices add up" {
	ck-imatrix "$CAST/imatrix.gguf" "$CAST/imatrix.dat" -o both.gguf
	count() { ck-select --only "blk.$1.ffn_up.weight.counts" "$2" | ck-dump --raw | od -An -tf4 | xargs; }
	equal "$(count 0 both.gguf)" $(($(count 0 "$CAST/imatrix.gguf") + 7 * 64))
	equal "$(count 1 both.gguf)" "$(count 1 "$CAST/imatrix.gguf")"
	ck-imatrix "$CAST/experts.imatrix" "$CAST/experts.imatrix" -o twice.gguf
	want=$(ck-cast --imatrix "$CAST/experts.imatrix" q4_0 "$CAST/experts.gguf" | digest)
	equal "$(ck-cast --imatrix twice.gguf q4_0 "$CAST/experts.gguf" | digest)" "$want"
	equal "$(ck-cast --imatrix "$CAST/imatrix.dat" --imatrix "$CAST/imatrix.gguf" q4_0 "$CAST/model.gguf" | digest)" \
		"$(ck-cast --imatrix <(ck-imatrix "$CAST/imatrix.dat" "$CAST/imatrix.gguf") q4_0 "$CAST/model.gguf" | digest)"
	ck-rename --sub 'down_exps=up' "$CAST/experts.imatrix" | ck-pack-gguf -q -o other.gguf
	fails "other.gguf: entry 'blk.0.ffn_up.weight': has 2048 values, but 256" ck-imatrix "$CAST/imatrix.gguf" other.gguf
}

@test "an imatrix for another model is refused" {
	fails "imatrix.gguf: none of its 32 entries" ck-cast -q --imatrix "$CAST/imatrix.gguf" q4_0 "$CAST/plain.pt"
	ck-rename --sub '^weight$=blk.0.ffn_up.weight' "$CAST/plain.pt" >narrow.cks
	fails "has 256 values, but the tensor needs 64" ck-cast -q --imatrix "$CAST/imatrix.dat" q4_0 narrow.cks
}

@test "a damaged imatrix is refused" {
	local first_value=37
	for bytes in '\x00\x00\xc0\x7f' '\x00\x00\x80\x7f' '\x00\x00\x80\xbf' '\x00\x00\x00\x7e'; do
		cp "$CAST/imatrix.dat" bad.dat
		patch_bytes bad.dat "$first_value" "$bytes"
		fails "bad.dat: entry 'blk.0.attn_qkv.weight': column 0" ck-cast --imatrix bad.dat q4_0 "$CAST/model.gguf"
	done
	head -c 2000 "$CAST/imatrix.dat" >short.dat
	fails "short.dat: .*truncated in entry 2" ck-cast --imatrix short.dat q4_0 "$CAST/model.gguf"
	fails "model.gguf: not an importance matrix" ck-cast --imatrix "$CAST/model.gguf" q4_0 "$CAST/model.gguf"
	ck-select --exclude 'blk.3.*.counts' "$CAST/imatrix.gguf" | ck-pack-gguf -q -o lost.gguf
	fails "lost.gguf: entry 'blk.3.*counts" ck-cast --imatrix lost.gguf q4_0 "$CAST/model.gguf"
	fails "absent.dat" ck-cast --imatrix absent.dat q4_0 "$CAST/model.gguf"
}

@test "FP8 scales are applied across shards and renames, then dropped" {
	ck-cast f32 "$CAST/fp8" >out.cks 2>notes
	equal "$(names out.cks)" "a.weight b.weight c.weight"
	equal "$(digest out.cks)" "$(expected fp8_scaled)"
	grep -q "1 tensor of activation scales.*a.input_scale" notes
	equal "$(ck-rename --sub 'scale=s' --sub 'weight=w' "$CAST/fp8" | ck-select --exclude '*input*' | ck-cast f32 | digest)" \
		"$(expected fp8_scaled)"
}

@test "an untouched FP8 weight keeps its scales untouched" {
	ck-cast --rule 'a.*=keep' f16 "$CAST/fp8" >half.cks
	equal "$(ck-select --only 'a.*' half.cks | digest)" "$(ck-select --only 'a.*' "$CAST/fp8" | digest)"
	equal "$(ck-select --exclude 'a.*' half.cks | names)" "b.weight c.weight"
	fails "only FP8 scales" ck-cast --rule '*scale*=f16' keep "$CAST/fp8"
}

@test "parts keep an FP8 weight with its scale" {
	for k in 1 2 3; do
		ck-extract --part "$k/3" "$CAST/fp8" | ck-cast f32 >"part$k.cks"
	done
	equal "$(digest part?.cks)" "$(expected fp8_scaled)"
	equal "$(ck-extract --dry-run "$CAST/fp8" | ck-cast bf16 | types)" "bf16 bf16 bf16"
}

@test "an FP8 weight whose scale is elsewhere is refused" {
	fails "'a.weight'.*without its scale" ck-cast f32 "$WEIGHTS"
	for witness in config.json model.safetensors.index.json; do
		mkdir "$witness.only"
		cp "$WEIGHTS" "$CAST/fp8/$witness" "$witness.only"
		fails "without its scale" ck-cast f32 "$witness.only/${WEIGHTS##*/}"
	done
	ck-select --exclude b.weight_scale "$CAST/fp8" >lost.cks
	fails "'b.weight'.*without its scale" ck-cast f32 lost.cks
}

@test "FP8 with no sign of scales is plain FP8" {
	cp "$WEIGHTS" plain.safetensors
	equal "$(ck-cast f32 plain.safetensors | digest)" "$(expected fp8_unscaled)"
}

@test "tiles that cannot be told are refused" {
	cp "$WEIGHTS" "$SCALES" .
	fails "'a.weight'.*weight_block_size" ck-cast f32 ./*.safetensors
	echo '{"quantization_config": {"weight_block_size": [128, 128]}}' >config.json
	fails "'a.weight'.*weight_block_size" ck-cast f32 ./*.safetensors
}

@test "a damaged config.json stops casting, but not listing" {
	cp "$WEIGHTS" .
	echo '{"quantization_config":' >config.json
	exits 0 "config.json" ck-list ./*.safetensors
	fails "without its scale" ck-cast -q f32 ./*.safetensors
}

@test "packed integer weights draw a warning" {
	ck-rename --sub index=layer.qweight "$CAST/plain.pt" >packed.cks
	exits 0 "GPTQ.*'layer.qweight'" ck-cast -q f16 packed.cks
}

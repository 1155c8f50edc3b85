#!/usr/bin/env bats
# Packed weights. Each fixture is one layer, a.proj, from a real writer; see fixtures/packed/make.py.
load helpers

PACKED=$FIXTURES/packed

# expected SCHEME: the digest of its weight as f32.
expected() {
	grep "^$1"$'\t' "$PACKED/expected.tsv" | cut -f4
}

# weight [ARG...]: the digest of all but the bias.
weight() {
	ck-select -q --exclude a.proj.bias "$@" | digest
}

# variant SCHEME [JQ]: copies the fixture to model/, and edits its quantization_config.
variant() {
	mkdir -p model
	cp "$PACKED/$1/model.safetensors" model/
	jq ".quantization_config |= (${2:-.})" "$PACKED/$1/config.json" >model/config.json
}

# rewrite PROGRAM [ARG...]: passes the tensors of model/ through a filter.
rewrite() {
	"$@" -q model | ck-pack-safetensors -q -o edited.safetensors
	mv edited.safetensors model/model.safetensors
}

# poke MEMBER BYTES: overwrites the start of a.proj.MEMBER in model/.
poke() {
	local file=model/model.safetensors size
	size=$(($(od -An -N8 -tu8 $file)))
	patch_bytes $file $((8 + size + $(head -c $((8 + size)) $file | tail -c +9 | jq ".[\"a.proj.$1\"].data_offsets[0]"))) "$2"
}

@test "each scheme unpacks to what its writer dequantizes, and leaves no member behind" {
	local scheme name shape sum count=0
	while IFS=$'\t' read -r scheme name shape sum; do
		ck-cast -q f32 "$PACKED/$scheme" >out.cks
		equal "$scheme $(ck-list out.cks | cut -f1-3 | grep -v '^a.proj.bias\s')" "$scheme $name"$'\tf32\t'"$shape"
		equal "$scheme $(weight out.cks)" "$scheme $sum"
		count=$((count + 1))
	done <"$PACKED/expected.tsv"
	((count > 30))
}

@test "a group passes untouched through keep, a pipe, renaming and parts" {
	for scheme in gptq-order gptq-v2 awq ct-3-zeros bnb-nested bnb-as-bf16 mlx-own-settings gpt-oss ct-nvfp4; do
		equal "$(ck-cast keep "$PACKED/$scheme" | digest)" "$(digest "$PACKED/$scheme")"
		equal "$(ck-extract "$PACKED/$scheme" | ck-rename --sub 'proj\.(.*[^s]|.*[^a]s)$=\1.moved' |
			CK_ISA=scalar ck-cast -q f32 | weight)" "$(expected $scheme)"
	done
	for k in 1 2 3; do
		ck-extract --part "$k/3" "$PACKED/gptq-order" | ck-cast -q f32 >"part$k.cks"
	done
	equal "$(weight part?.cks)" "$(expected gptq-order)"
	equal "$(ck-extract --dry-run "$PACKED/bnb-nf4" | ck-cast -q f16 | ck-list | grep weight | cut -f1-3)" $'a.proj.weight\tf16\t[35, 101]'
}

@test "a rule keeps a group whole by either of its names, and never reaches a member" {
	for glob in '*.qweight' '*.weight'; do
		equal "$(ck-cast --rule "$glob=keep" bf16 "$PACKED/awq" | weight)" "$(weight "$PACKED/awq")"
		equal "$(ck-cast -q --rule "$glob=f32" keep "$PACKED/awq" | ck-list | grep weight | cut -f1,2)" $'a.proj.weight\tf32'
	done
	equal "$(ck-cast --rule '*.weight=keep' f16 "$PACKED/bnb-as-bf16" | weight)" "$(weight "$PACKED/bnb-as-bf16")"
	fails "only FP8 scales or other parts" ck-cast --rule '*.scales=f32' keep "$PACKED/awq"
}

@test "without settings a weight stays packed, and nothing beside it is rounded" {
	for scheme in gptq-4 mlx-4 ct-4-zeros ct-int8 modelopt-nvfp4; do
		cp "$PACKED/$scheme/model.safetensors" .
		exits 0 "left 1 weight" ck-cast bf16 model.safetensors
		equal "$(ck-cast -q bf16 model.safetensors | weight)" "$(weight model.safetensors)"
	done
	# Names that ck has never met.
	for names in 'codes codebook_gain' 'weight w_step'; do
		ck-rename --sub "weight\$=${names% *}" --sub "weight_scale=${names#* }" --sub 'weight_zero_point=shift' "$PACKED/ct-int8" |
			ck-pack-safetensors -o new.safetensors
		equal "$(ck-cast -q f16 new.safetensors | weight)" "$(weight new.safetensors)"
	done
}

@test "FP8 beside a scale of an unknown name is not taken for plain FP8" {
	ck-rename --sub _weight_qdata=weight --sub _weight_scale=w_scales "$PACKED/torchao-fp8" | ck-pack-safetensors -o new.safetensors
	exits 0 "left 1 weight" ck-cast bf16 new.safetensors
	equal "$(ck-cast -q bf16 new.safetensors | weight)" "$(weight new.safetensors)"
	ck-rename --sub _weight_qdata=weight._data --sub _weight_scale=weight._scale "$PACKED/torchao-fp8" |
		ck-pack-safetensors -o quanto.safetensors
	equal "$(ck-cast -q f32 quanto.safetensors | ck-select --only a.proj.weight | digest)" "$(expected torchao-fp8)"
}

@test "members whose codes are in another shard are not rounded" {
	ck-select --exclude a.proj.weight "$PACKED/bnb-nf4" | ck-pack-safetensors -o shard.safetensors
	equal "$(ck-cast -q bf16 shard.safetensors | weight)" "$(weight shard.safetensors)"
}

@test "a scheme or variant that ck does not know is refused by name, and can still be copied" {
	while read -r scheme edit message; do
		variant "$scheme" "$edit"
		fails "tensor 'a.proj.*quantized with $message" ck-cast bf16 model
		ck-extract model -o copy.cks
		fails "quantized with $message" ck-cast bf16 copy.cks
		equal "$(ck-cast keep copy.cks | digest)" "$(digest "$PACKED/$scheme")"
	done <<-'END'
		awq .version="gemv" awq .gemv
		gptq-4 .checkpoint_format="marlin" gptq .marlin
		gptq-3 .checkpoint_format="gptq_p" gptq .gptq_p
		gptq-4 .bits=5 gptq .5 bits
		gptq-4 .quant_method="qqq" qqq
		auto-round-gptq .packing_format="auto_round:new" auto-round .auto_round:new
		ct-4 .format="marlin-24" compressed-tensors .marlin-24
		ct-4 .transform_config={"a":1} compressed-tensors .transform_config
		ct-int8 .quant_method="quark" quark
		mlx-mxfp4 .mode="mxfp6" mlx .mxfp6
		modelopt-nvfp4 .quant_algo="W4A8_AWQ" modelopt .W4A8_AWQ
	END
	variant mlx-4 '{quant_method: "novel"}'
	rewrite ck-rename --sub weight=trellis --sub scales=su --sub biases=sv
	fails "'a.proj.trellis'.*quantized with novel" ck-cast f16 model
}

@test "settings are found in the files that older tools wrote" {
	cp "$PACKED/gptq-4/model.safetensors" .
	echo '{"bits": 4, "group_size": 32}' >quantize_config.json
	equal "$(ck-cast -q f32 model.safetensors | weight)" "$(expected gptq-4)"
	rm quantize_config.json
	cp "$PACKED/mlx-3/model.safetensors" .
	echo '{"quantization": {"bits": 3, "group_size": 32}}' >config.json
	equal "$(ck-cast -q f32 model.safetensors | weight)" "$(expected mlx-3)"
}

@test "a missing member is an error, in a file or a stream" {
	while read -r scheme member role; do
		ck-select --exclude "a.proj.$member" "$PACKED/$scheme" -o lost.cks
		fails "tensor 'a.proj.*without its $role" ck-cast f32 lost.cks
		variant "$scheme"
		rewrite ck-select --exclude "a.proj.$member"
		fails "tensor 'a.proj.*without its $role" ck-cast f32 model
	done <<-'END'
		gptq-4 qzeros zero point
		gptq-order g_idx group index
		awq scales scale
		ct-4-zeros weight_zero_point zero point
		ct-4-order weight_g_idx group index
		ct-4 weight_shape header
		ct-nvfp4 weight_global_scale global scale
		modelopt-nvfp4 weight_scale_2 global scale
		bnb-nested weight.nested_absmax nested scale
		bnb-as-bf16 weight.quant_state.* header
		bnb-int8 SCB scale
		mlx-4 biases bias
		gpt-oss down_proj_scales scale
	END
}

@test "a misshapen member is an error, even with the right number of elements" {
	for change in gptq-4:scales awq:qzeros mlx-4:biases ct-4:weight_scale ct-mxfp4:weight_scale; do
		variant "${change%:*}"
		rewrite ck-shape --transpose "a.proj.${change#*:}"
		fails "tensor 'a.proj.*'a.proj.${change#*:}'" ck-cast f32 model
	done
	run -1 ck-check model
	[[ $output == *"a.proj.weight_packed"*"does not fit"* ]]
	variant mlx-4 '.bits = 8'
	fails "its scale 'a.proj.scales'.*does not fit" ck-cast f32 model
}

@test "a scale or an index out of range is an error" {
	while read -r scheme member bytes message; do
		variant "$scheme"
		poke "$member" "$bytes"
		fails "tensor 'a.proj.*$message" ck-cast -q f32 model
	done <<-'END'
		gptq-order g_idx \x03 g_idx' holds 3, but there are 3 groups
		gptq-4 g_idx \xff\xff\xff\xff g_idx' holds -1
		awq scales \x00\x7e scales' holds a NaN
		mlx-4 biases \x00\x7c biases' holds a NaN, an infinity
		ct-mxfp4 weight_scale \xff weight_scale' holds a NaN
		ct-mxfp4 weight_scale \xfe too large for f32
		ct-nvfp4 weight_global_scale \x00\x00\x00\x00 weight_global_scale' holds
		bnb-nf4 weight.quant_state.bitsandbytes__nf4 [ does not give a shape
		bnb-int8 weight_format \x01 tiled order
	END
	variant gptq-order
	poke g_idx '\x63'
	run -1 ck-check model
	[[ $output == *"a.proj.qweight"*"holds 99"* ]]
}

@test "ck-check takes no codes for NaNs" {
	variant bnb-as-bf16
	poke weight '\xff\xff'
	ck-check model
}

@test "ck-diff and the statistics see the weight" {
	ck-cast -q f32 "$PACKED/gptq-4" -o plain.cks
	equal "$(ck-diff -q --tolerance 0 "$PACKED/gptq-4" plain.cks | cut -f1,2)" $'retyped\ta.proj.weight'
	equal "$(ck-extract "$PACKED/awq" | ck-diff -q plain.cks - | grep -v bias | cut -f1,2)" $'changed\ta.proj.weight'
	ck-diff -q "$PACKED/gptq-4" "$PACKED/gptq-4"
	equal "$(ck-list --stats "$PACKED/gptq-4" | grep qweight | cut -f5-)" "$(ck-list --stats plain.cks | grep weight | cut -f5-)"
}

@test "MXFP4 becomes ggml's with no loss" {
	for scheme in ct-mxfp4 mlx-mxfp4 deepseek-fp4; do
		ck-cast -q mxfp4 "$PACKED/$scheme" | ck-diff -q --tolerance 0 "$PACKED/$scheme" - >/dev/null
	done
	# A block of small codes, to which quantizing anew would give another exponent.
	variant ct-mxfp4
	poke weight_packed "$(printf '\\x21%.0s' {1..16})"
	poke weight_scale '\x70'
	equal "$(ck-cast -q mxfp4 model | ck-select --only a.proj.weight | ck-dump --raw | od -An -N3 -tx1)" " 70 11 22"
	poke weight_scale '\xff'
	fails "weight_scale' holds a NaN" ck-cast -q mxfp4 model
}

@test "FP8 scales may have four dimensions" {
	variant mxfp8
	rewrite ck-shape --reshape a.proj.weight_scale_inv=32,1,3,1
	equal "$(ck-cast -q f32 model | weight)" "$(expected mxfp8)"
}

@test "--scales writes FP8 that reads back, for linear layers alone" {
	ck-cast -q f32 "$PACKED/awq" -o plain.cks
	while read -r kind scale; do
		ck-extract plain.cks | ck-cast -q --scales "$kind" f8_e4m3 | ck-pack-safetensors -o fp8.safetensors
		equal "$(ck-list fp8.safetensors | grep -v bias | cut -f1-3 | sort | xargs)" "a.proj.weight f8_e4m3 [32, 96] a.proj.$scale"
		ck-diff -q --rmse-tolerance 0.04 plain.cks fp8.safetensors >/dev/null
		equal "$(ck-cast -q --scales "$kind" f8_e4m3 "$PACKED/awq" | ck-select --only '*.weight' | digest)" \
			"$(ck-select --only '*.weight' fp8.safetensors | digest)"
	done <<-'END'
		tensor weight_scale f32 [1]
		row weight_scale f32 [32, 1]
		tile weight_scale_inv f32 [1, 1]
	END
	ck-rename --sub a.proj=lm_head plain.cks -o head.cks
	fails "no linear layer" ck-cast --scales row f8_e4m3 head.cks
	equal "$(ck-cast --scales row --rule '*.weight=f8_e4m3' f8_e4m3 head.cks | names | grep -o 'lm_head.weight_scale')" lm_head.weight_scale
	exits 2 "f8_e4m3" ck-cast --scales row bf16 plain.cks
	ck-pack-safetensors plain.cks -o edited.safetensors
	mkdir model && mv edited.safetensors model/model.safetensors
	poke weight '\x00\x00\x80\x7f'
	fails "'a.proj.weight': holds a NaN or an infinity" ck-cast --scales tile f8_e4m3 model
}

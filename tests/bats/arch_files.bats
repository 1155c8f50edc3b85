#!/usr/bin/env bats
# The language of architecture files, --explain, and reading a file backward.
load helpers

HF=$FIXTURES/hf

# arch LINE...: writes own.arch, and the folder m of its type, with no tensors yet.
arch() {
	printf '%s\n' 'model own Own = own "Own"' "$@" >own.arch
	mkdir -p m
	echo '{"model_type": "own", "width": 6, "kinds": ["a", "b", "a"], "nested": {"x": 2, "03": 7}, "unset": null}' >m/config.json
}

# tensors NAME=SIZE,SIZE...: m's weights, whose bytes count from 0 in each tensor.
tensors() {
	local spec header='' size end=0 data=''
	for spec; do
		size=${spec#*=} && size=$((${size//,/*}))
		header+="\"${spec%=*}\":{\"dtype\":\"U8\",\"shape\":[${spec#*=}],\"data_offsets\":[$end,$((end + size))]},"
		data+=$(printf '\\x%02x' $(seq "$end" $((end + size - 1))))
		end=$((end + size))
	done
	printf '\x00\x02\x00\x00\x00\x00\x00\x00%-512s%b' "{${header%,}}" "$data" >bytes.safetensors
	ck-cast --rule '*=f32' keep bytes.safetensors | ck-pack-safetensors -o m/model.safetensors
}

# gives RULE 'NAME VALUES...'...: and the same rule gives the folder back.
gives() {
	arch "$1"
	ck-hf --arch-file own.arch m -o out.cks
	for want in "${@:2}"; do
		equal "$(ck-select --only "${want%% *}.weight" out.cks | ck-dump --raw | od -An -v -tf4 | xargs)" "${want#* }"
	done
	ck-to-hf --arch-file own.arch m out.cks | ck-diff --tolerance 0 m -
}

# evaluates EXPRESSION VALUE
evaluates() {
	arch "key k: string = \"{$1}\""
	equal "$1: $(ck-hf --arch-file own.arch --explain m | awk -F'\t' '$2 == "own.k" { print $3 }')" "$1: $2"
}

# faults REGEX LINE...
faults() {
	arch "${@:2}"
	fails "$1" ck-hf --arch-file own.arch m
}

@test "the example in the docs converts a model, as the built-in file would with its norms shifted" {
	awk '$0 == "```" { inside = 0 } inside; $0 == "```arch" { inside = 1 }' "$ROOT/docs/arch-files.md" >tiny.arch
	cp -r "$HF/llama" m && sed -i 's/"llama"/"tiny"/; s/"LlamaFor/"TinyFor/' m/config.json
	fails "unsupported architecture 'tiny'" ck-hf m
	ck-hf --arch-file tiny.arch m -o tiny.cks
	run ck-diff <(ck-hf "$HF/llama") tiny.cks
	equal "$(awk -F'\t' '$1 == "changed" { sub(/.*_norm.weight/, "norm", $2); print $2, $5 }' <<<"$output" | uniq -c | xargs)" "5 norm 1"
	equal "$(ck-hf --arch-file tiny.arch --list | head -1)" $'llama\ttiny\tTiny, an example'
	ck-hf --arch-file tiny.arch --deps tiny.d m -o tiny.cks
	grep -q tiny.arch tiny.d
}

@test "a file as Windows saves it reads the same" {
	arch 'if width > 1' '  key k = 3   # a comment' 'a [2] = b'
	tensors a.weight=2
	ck-hf --arch-file own.arch m -o want.cks
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/; s/^  /\t/' own.arch; } >dos.arch
	ck-hf --arch-file dos.arch m | cmp - want.cks
}

# The values are what einops.rearrange, torch.split and torch.cat give for torch.arange.
@test "shapes transpose, regroup, split, join and stack" {
	mkdir m && tensors a.weight=2,6
	gives 'a [2 6] = b [6 2]' 'b 0 6 1 7 2 8 3 9 4 10 5 11'
	gives 'a [{1 + 1} (2 3)] = b [{1 + 1} (3 2)]' 'b 0 3 1 4 2 5 6 9 7 10 8 11'
	gives 'a [2 4+{width - 4}] = b [4 2], c [2 {width - 4}]' 'b 0 6 1 7 2 8 3 9' 'c 4 5 10 11'
	gives 'a [2 (3 1+1)] = b [2 3], c [3 2]' 'b 0 2 4 6 8 10' 'c 1 7 3 9 5 11'
	gives 'a [2 5+1] = b [2 1+5]' 'b 5 0 1 2 3 4 11 6 7 8 9 10'
	gives 'a [2 1+5] = _ [2], b [2 5]' 'b 1 2 3 4 5 7 8 9 10 11'
	gives 'a [2 6] = b [(2 6)] | multiply(2) | add(-1)' 'b -1 1 3 5 7 9 11 13 15 17 19 21'
	tensors e.0.weight=2,2 e.1.weight=2,2 f.weight=3
	gives $'let E = 2, R = 2, C = 2\ne.{:E} [R C] = b [C E R]\nf [3] = c' 'b 0 2 4 6 1 3 5 7'
	tensors q.weight=2,3 k.weight=1,3 q.bias=2 k.bias=1
	gives 'q [2 3], k [1 3] = qk [1+2 3] | bias' 'qk 6 7 8 0 1 2 3 4 5'
	equal "$(ck-select --only qk.bias out.cks | ck-dump --raw | od -An -tf4 | xargs)" '11 9 10'
}

@test "expressions have Python's values" {
	evaluates '1 + 2 * 3 ** 2 - -1' 20
	evaluates '[-7 // 2, -7 % 3, 7 / 2, -2 ** 2]' '[-4, 2, 3.5, -4]'
	evaluates '[n * 2 for n in range(1, 5) if n != 2] + [0] * 2' '[2, 6, 8, 0, 0]'
	evaluates '[kinds[-1], index(kinds, "b"), len(kinds), "c" not in kinds, "x" in nested]' '["a", 1, 3, true, true]'
	evaluates '[0 or 5, 2 and 0, not 1 == 2, 1 if width < 6 else 2 if width <= 6 else 3]' '[5, 0, true, 2]'
	evaluates '[absent ?? unset ?? nested.y.z ?? kinds[9] ?? 4, nested.x, nested[3]]' '[4, 2, 7]'
	evaluates '[min(2, 1), max(2, 1), sum([1, 2]), any([0, 0]), all([1, 2]), int(-1.5), f32(0.1) == 0.1]' '[1, 2, 3, false, true, -1, false]'
}

@test "a setting comes before its alias and its default, and a parameter lasts only as long as its piece" {
	arch 'alias size = breadth width' 'default size = 1, width = 2, depth = 3, unset = 4' 'default depth = 5' 'let n = 1' \
		'use p(n = 8) p' 'key all = [size, width, depth, unset ?? 0, n]' 'piece p(n = 9)' '  key at{n} = n'
	equal "$(ck-hf --arch-file own.arch --explain m | grep ^key | cut -f2,3 | xargs)" 'own.at8 8 own.at9 9 own.all [6, 6, 3, 0, 1]'
}

@test "a mistake in a file names its line" {
	mkdir m && tensors a.weight=2,6
	faults "own.arch:3: expected '='" '' 'let a 1'
	faults 'own.arch:2: expected a keyword, or a tensor' 'defualt a = 1'
	faults 'own.arch:4: is indented differently' 'if true' '    let a = 1' '  let b = 1'
	faults 'own.arch:2: expected indented lines' 'if true' 'let b = 1'
	faults 'own.arch:2: a string lacks its closing quote' 'note "a'
	faults "own.arch:3: there is no piece or built-in file named 'nope'" 'if false' '  use nope'
	faults 'own.arch:2: the piece rope has no parameter nope' 'use rope(nope = 1) if false'
	faults 'own.arch:2: there is no function nope' 'let a = nope(1) if false'
	faults 'own.arch:2: there is no transform nope' 'a [2 6] = b | nope'
	faults 'own.arch:2: add takes an argument' 'a [2 6] = b | add'
	faults "own.arch:2: a key's type" 'key k: f64 = 1'
	faults 'widht has no value \(own.arch:2\)' 'key k = 1 if widht'
	faults 'a whole number that fits u32, but found 0.5 \(own.arch:2\)' 'key k = 1 / 2'
	faults 'do not have the same axes \(own.arch:2\)' 'a [2 6] = b [3 4]'
	faults 'do not have the same axes' 'a [2 5+1] = b [2 5]'
	faults "'a.weight' has shape \[2, 6\], but config.json implies \[6, 2\] \(own.arch:2\)" 'a [width 2] = b'
	faults "'a.weight' has no place" 'make b = [1]'
	faults "outside the model's folder" 'let a = json("../own.arch")'
	fails 'absent.arch: No such file' ck-hf --arch-file absent.arch m
}

@test "no file runs for ever" {
	mkdir m && tensors a.weight=2
	faults 'nest more than' 'use p' 'piece p' '  use p'
	faults 'limit of 8388608 steps' 'let a = [0] * 2000000000'
	faults 'limit of 8388608 steps' 'let a = "a"' 'for i in range(64)' '  let a = a + a'
	faults 'nests more than 64' "let a = $(printf '(%.0s' {1..100})"
}

@test "--explain gives the line that takes each setting and tensor, or none" {
	arch 'default depth = 3' 'require width = 5' 'key k = depth' 'a [width] = b' 'gone [1] = c' 'bent [1] = d' 'drop old'
	tensors a.weight=6 bent.weight=2 old.x=1 stray=1
	ck-hf --arch-file own.arch --explain m | tr '\t' '|' >rows
	for row in 'setting|width|6|own.arch:3' 'setting|nested.x|2|none' 'default|depth|3|own.arch:2' 'key|own.k|3|own.arch:4' \
		'refusal|-|width is 6, but llama.cpp runs own only with 5|own.arch:3' 'tensor|a.weight|b.weight|own.arch:5' \
		'tensor|gone.weight|MISSING|own.arch:6' 'tensor|old.x|dropped|own.arch:8' 'tensor|stray|NO PLACE|none' \
		'tensor|bent.weight|WRONG: has shape [2], but config.json implies [1]|own.arch:7'; do
		equal "$(grep -Fx "$row" rows)" "$row"
	done
}

@test "ck-to-hf shows where a GGUF differs from a model" {
	ck-hf "$HF/moe" | ck-pack-gguf -o exact.gguf
	ck-to-hf "$HF/moe" exact.gguf | ck-diff "$HF/moe" -
	ck-cast -q q8_0 exact.gguf | ck-to-hf "$HF/moe" -o back.cks
	ck-diff --rmse-tolerance 0.01 "$HF/moe" back.cks >/dev/null
	equal "$(ck-list back.cks | grep -F experts.11.up_proj | cut -f2)" q8_0
	ck-rename --sub 'ffn_up=ffn_was' --sub 'ffn_gate_exps=ffn_up_exps' --sub 'ffn_was=ffn_gate' exact.gguf -o swapped.cks
	equal "$(ck-to-hf "$HF/moe" swapped.cks | ck-diff "$HF/moe" - | "$ROOT/tests/tools/unequal" | sed 's/model.layers.N.mlp.experts.N.//g')" \
		'changed:gate_proj.weight changed:up_proj.weight'
}

@test "ck-to-hf needs only config.json, and names what does not fit" {
	mkdir m && cp "$HF/moe/config.json" m
	ck-hf "$HF/moe" -o moe.cks
	ck-to-hf m moe.cks | ck-diff --tolerance 0 "$HF/moe" - >/dev/null
	cp "$HF/llama/config.json" m
	ck-hf "$HF/llama" | ck-to-hf m | ck-diff --tolerance 0 "$HF/llama" - >/dev/null
	fails "its architecture is 'qwen3moe', but .*config.json describes a llama" ck-to-hf m moe.cks
	ck-select --exclude '*attn_v*' moe.cks -o short.cks
	exits 0 "short.cks: lacks 1 tensor .* 'blk.0.attn_v.weight'" ck-to-hf "$HF/moe" short.cks
	ck-select --only output_norm.weight moe.cks | ck-rename --prefix my. -o extra.cks
	exits 0 "kept llama.cpp's name for 1 tensor .* 'my.output_norm.weight'" ck-to-hf "$HF/moe" moe.cks extra.cks
	ck-rename --sub 'my.output_norm.weight=blk.0.attn_q.scale' extra.cks -o scale.cks
	fails "'blk.0.attn_q.scale' scales a weight" ck-to-hf "$HF/moe" moe.cks scale.cks
	fails 'has no general.architecture' ck-to-hf m "$FIXTURES/core/model.pt"
}

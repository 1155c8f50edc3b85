#!/usr/bin/env bats
# ck-merge. mergekit wrote the expected merges, in f32.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	for name in base a b; do
		cp "$FIXTURES/merge/$name.safetensors" "$name"
	done
}

# gives EXPECTED ARG...
gives() {
	ck-merge --out-dtype f32 "${@:2}" | ck-diff --tolerance 3e-8 "$FIXTURES/merge/$1.safetensors" -
}

dtypes() {
	ck-list --json | jq -r '[.tensors[].dtype] | unique | join(" ")'
}

# Three models that take many pieces and chunks, with very many equal differences.
large_models() {
	large_model base 1
	{ head -c 520 base && tail -c +521 base | tr 0-9 3-90-2; } >a
	{ head -c 520 base && tail -c +521 base | tr 0-9 7-90-6; } >b
}

@test "each method equals mergekit's" {
	gives average --method linear base a b
	gives linear --method linear --weights 1,3 a b
	gives sum --method linear --weights 1,-1 --no-normalize a b
	gives slerp --method slerp --weights 0.7,0.3 a b
	gives slerp --method slerp --weights 0,0.3 --base a b
	gives task-arithmetic --method task_arithmetic --base base --weights 0.8,-0.5 --lambda 1.5 a b
	gives ties --method ties --base base --weights 0.6,0.3 --density 0.3,0.6 a b
	gives ties-rescaled --method ties --base base --density 0.5 --rescale --no-normalize a b
	gives dare-ties-dense --method dare-ties --base base --weights 0.6,0.3 a b
	run -1 gives linear --method linear a b
}

@test "the result is rounded once, to the inputs' dtype" {
	equal "$(ck-merge --method linear --weights 1,3 a b | digest)" \
		"$(ck-cast bf16 "$FIXTURES/merge/linear.safetensors" | digest)"
	equal "$(ck-cast f16 a | ck-merge --method linear - b | dtypes)" f32
	equal "$(ck-cast --rule 'attn*=q8_0' keep a | ck-merge --method linear - b | dtypes)" bf16
}

@test "inputs may differ in format, dtype and order, and come down pipes" {
	ck-cast f32 a | ck-pack-npz -q -o a.npz
	ck-select --only norm b -o 1.cks
	ck-select --exclude norm b -o 2.cks
	ck-pack-pt -q 2.cks 1.cks -o b.pt
	gives ties --method ties --base base --weights 0.6,0.3 --density 0.3,0.6 a.npz b.pt
	ck-extract base | gives ties --method ties --base - --weights 0.6,0.3 --density 0.3,0.6 a <(ck-extract b.pt)
	ck-extract b.pt | gives linear --method linear --weights 1,3 <(ck-extract a) -
}

@test "a packed weight is merged as the weight that it stands for" {
	for scheme in gptq-order awq bnb-nf4 mxfp8 gpt-oss; do
		ck-cast -q f32 "$FIXTURES/packed/$scheme" -o plain.cks
		ck-merge --method slerp plain.cks "$FIXTURES/packed/$scheme" | ck-diff --tolerance 0 plain.cks -
		ck-merge --method linear "$FIXTURES/packed/$scheme" plain.cks | ck-diff --tolerance 0 plain.cks -
	done
	cp "$FIXTURES/packed/gptq-4/model.safetensors" alone
	fails 'alone: tensor .*qweight' ck-merge --method linear alone alone
}

@test "settings vary by glob, and the first that matches wins" {
	ck-merge --method linear --out-dtype f32 --weights 'mlp.*=1,3' --weights 0,1 --weights '*.weight=1,0' --keep norm a b \
		-o out.cks
	same() { ck-diff --tolerance 3e-8 <(ck-select --only "$1" "$2") <(ck-select --only "$1" out.cks); }
	same mlp.weight "$FIXTURES/merge/linear.safetensors"
	same attn.weight a
	same norm a
	same scalar b
	ck-merge --method ties --out-dtype f32 --base base --weights 0.6,0.3 --density 'attn*=0.3,0.6' --lambda 'mlp*=0' a b \
		-o out.cks
	same attn.weight "$FIXTURES/merge/ties.safetensors"
	same mlp.weight base
	fails "--density: no tensor matches 'atn\*'" ck-merge --method ties --base base --density 'atn*=0.5' a
}

@test "tensors that do not line up are an error before any data moves" {
	ck-select --exclude norm b -o fewer
	fails "fewer: has no tensor 'norm', which a has" ck-merge --method linear a fewer -o out
	fails "fewer: has no tensor 'norm', which a has" ck-merge --method linear fewer a -o out
	ck-select --only mlp.weight a | ck-rename --sub mlp=attn -o other
	ck-select --only attn.weight a -o one
	fails "other: tensor 'attn.weight': is \[7, 9\], but \[6, 32\] in one" ck-merge --method slerp one other -o out
	[ ! -e out ]
	run -1 --separate-stderr ck-merge --method linear a fewer
	[[ $output != *attn* ]]
}

@test "integers are copied, and values that are not finite are refused by file" {
	header='{"n":{"dtype":"I32","shape":[],"data_offsets":[0,4]},"w":{"dtype":"F32","shape":[2],"data_offsets":[4,12]}}'
	printf '\x80\0\0\0\0\0\0\0%-128s\x01\0\0\0\0\0\x80\x3f\0\0\0\x7f' "$header" >good
	printf '\x80\0\0\0\0\0\0\0%-128s\x02\0\0\0\0\0\x80\x3f\0\0\xc0\x7f' "$header" >bad
	for method in linear slerp 'ties --density 0.5 --base' 'dare-ties --density 0.5 --base'; do
		# shellcheck disable=SC2086
		fails "bad: tensor 'w': holds a NaN" ck-merge -q --method $method good bad
	done
	fails "too large for f32" ck-merge -q --method linear --no-normalize good good
	equal "$(ck-merge --method linear --keep w good bad 2>note | digest)" "$(digest good)"
	grep -q "copied 1 integer or bool tensor from good, such as 'n'" note
	ck-cast --rule n=f32 keep good -o floats
	fails "floats: tensor 'n': is f32, but i32 in good" ck-merge --method linear good floats
}

@test "the bytes are the same at any -j, on any instruction set, from pipes and in parts" {
	large_models
	for method in 'linear' 'slerp' 'ties --density 0.4 --base base' 'dare-ties --density 0.4 --seed 7 --base base'; do
		read -ra options <<<"--out-dtype f32 --method $method"
		want=$(ck-merge "${options[@]}" -j1 a b | digest)
		equal "$(ck-merge "${options[@]}" -j5 a b | digest)" "$want"
		equal "$(ck-extract a | CK_ISA=scalar ck-merge "${options[@]}" -j3 - b | digest)" "$want"
		ck-merge "${options[@]}" --part 1/2 a b -o 1.cks
		ck-merge "${options[@]}" --part 2/2 a b -o 2.cks
		equal "$(digest 1.cks 2.cks)" "$want"
	done
	[ "$(ck-merge --out-dtype f32 --method dare-ties --density 0.4 --seed 8 --base base a b | digest)" != "$want" ]
}

@test "parts of different merges do not join" {
	ck-merge --method slerp --weights 0,0.3 --part 1/2 a b -o 1.cks
	ck-merge --method slerp --weights 0,0.4 --part 2/2 a b -o 2.cks
	run -1 ck-pack-safetensors 1.cks 2.cks -o out
	ck-merge --method slerp --weights 0,0.3 --part 2/2 b a -o 2.cks
	run -1 ck-pack-safetensors 1.cks 2.cks -o out
	ck-extract --part 1/2 b -o part.cks
	fails 'without its data' ck-merge --method linear a part.cks
}

@test "a dry run lists the result, and --deps lists every input" {
	equal "$(ck-merge --method ties --base base --dry-run --deps out.d a b | ck-list | cut -f1-3)" "$(ck-list a | cut -f1-3)"
	equal "$(grep -c '^\(base\|a\|b\):' out.d)" 3
}

@test "a slip on the command line is a usage error" {
	exits 2 'is not linear' ck-merge --method della a b
	exits 2 'ties needs --base' ck-merge --method ties a b
	exits 2 'linear takes no --base' ck-merge --method linear --base base a b
	exits 2 'name the models' ck-merge --method ties --base base
	exits 2 'two models, not 3' ck-merge --method slerp base a b
	exits 2 '3 numbers for 2 models' ck-merge --method linear --weights 1,2,3 a b
	exits 2 'add up to 0' ck-merge --method linear --weights 1,-1 a b
	exits 2 'weights' ck-merge --method linear --weights 1,nan a b
	exits 2 'weights' ck-merge --method linear --weights 1, a b
	exits 2 'given twice' ck-merge --method linear --weights 1,2 --weights 2,1 a b
	exits 2 'from 0 to 1' ck-merge --method ties --base base --density 50 a b
	exits 2 'takes no --density' ck-merge --method slerp --density 0.5 a b
	exits 2 'named twice' ck-merge --method linear - -
}

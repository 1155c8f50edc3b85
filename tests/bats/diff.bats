#!/usr/bin/env bats
load helpers
load look

@test "the same tensors in another format and order do not differ" {
	for format in safetensors gguf pt; do
		ck-pack-$format "$MODEL" -o copy
		reports 0 ck-diff "$MODEL" copy
		equal "$output" ""
	done
	ck-extract "$LOOK/before.npz" | ck-diff - "$LOOK/before.npz" # NaNs and all
}

@test "each kind of change is named" {
	reports 1 ck-diff "$LOOK/before.npz" "$LOOK/after.npz"
	equal "$(grep -v ^changed <<<"$output")" "$(rows 'retyped|offset|f32 [64]|f64 [64]|0|0|1|0|0' \
		'reshaped|bytes|i8 [2, 3, 4]|i8 [6, 4]|-|-|-|-|-' 'missing|mask|bool [3]|-|-|-|-|-|-' \
		'extra|flags|-|bool [3]|-|-|-|-|-')"
}

@test "errors and cosines are NumPy's" {
	reports 1 ck-diff "$LOOK/before.npz" "$LOOK/after.npz"
	equal "$(grep ^changed <<<"$output" | cut -f2,5- | rounded)" "$(rounded <"$LOOK/diff.tsv")"
}

@test "metadata changes are shown where they start" {
	reports 1 ck-diff "$LOOK/v1.gguf" "$LOOK/v2.gguf"
	equal "$(grep ^key <<<"$output" | grep -v template)" "$(rows 'key-changed|context|u32 512|u32 1024' \
		'key-changed|tokens|string[40] [..., "t30", "t31", "t32", "t33", ...]|string[40] [..., "t60", "t31", "t32", "t33", ...]' \
		'key-missing|only.1|bool true|-' 'key-extra|only.2|-|bool true')"
	[[ $output == *$'template\tstring ...éééééé version 1 x'*$'x...\tstring ...éééééé version 2 x'* ]]
}

@test "dtypes and metadata count unless there is a tolerance" {
	ck-cast f32 "$MODEL" -o wide.cks
	ck-meta --set note=new "$MODEL" -o noted.cks
	for other in wide.cks noted.cks; do
		reports 1 ck-diff "$MODEL" $other
		local strict=$output
		reports 0 ck-diff --tolerance 0 "$MODEL" $other
		equal "$output" "$strict"
	done
}

@test "tolerances set the exit status" {
	ck-select --only doubles --only counters "$LOOK/before.npz" -o a.cks
	ck-select --only doubles --only counters "$LOOK/after.npz" -o b.cks
	reports 1 ck-diff --tolerance 0.99 a.cks b.cks
	equal "$(cut -f1 <<<"$output" | xargs)" 'changed changed'
	reports 1 ck-diff --tolerance 1 a.cks b.cks
	equal "$(cut -f1 <<<"$output" | xargs)" 'changed close'
	reports 0 ck-diff --tolerance 1e200 a.cks b.cks
	reports 0 ck-diff --rmse-tolerance 0.51 a.cks b.cks
	reports 1 ck-diff --rmse-tolerance 0.49 a.cks b.cks
	reports 1 ck-diff --rmse-tolerance 0.51 --tolerance 1 a.cks b.cks
}

@test "no tolerance excuses a new NaN, or a tensor that is missing, extra or reshaped" {
	reports 1 ck-diff --tolerance 1e300 "$LOOK/v1.gguf" "$LOOK/v2.gguf"
	ck-select --exclude '*embed*' "$MODEL" -o fewer.cks
	reports 1 ck-diff --tolerance 1e300 "$MODEL" fewer.cks
	reports 1 ck-diff --tolerance 1e300 fewer.cks "$MODEL"
	reports 1 ck-diff --tolerance 1e300 <(ck-select --only bytes "$LOOK/before.npz") <(ck-select --only bytes "$LOOK/after.npz")
}

@test "--shapes reads no values" {
	cp "$LOOK/marked.pt" .
	patch_bytes marked.pt "$(grep -aob ALONE marked.pt | sed -n '1s/:.*//p')" '?'
	exits 2 'CRC' ck-diff --verify "$LOOK/marked.pt" marked.pt
	ck-diff --verify --shapes "$LOOK/marked.pt" marked.pt
	ck-cast -q q8_0 "$MODEL" | ck-extract --dry-run -o plan.cks
	reports 0 ck-diff --shapes "$MODEL" plan.cks
	equal "${lines[0]}" "$(rows 'retyped|model.embed.weight|bf16 [96, 64]|q8_0 [96, 64]|-|-|-|-|-')"
	reports 1 ck-diff --shapes "$LOOK/before.npz" "$LOOK/after.npz"
	exits 2 'plan.cks: .*listed without its data' ck-diff "$MODEL" plan.cks
}

@test "--json has every tensor, whole metadata values, and the totals" {
	reports 1 ck-diff --json "$LOOK/v1.gguf" "$LOOK/v2.gguf"
	equal "$(jq -c '[.differ, .max_error, .metadata[2].b.value[30], .metadata[3]]' <<<"$output")" \
		'[true,0,"t60",{"key":"only.1","change":"missing","a":{"type":"bool","value":true},"b":null}]'
	equal "$(jq -c '[.tensors[] | [.name, .change, .b.dtype, .differing, .unmatched]]' <<<"$output")" \
		'[["weight","changed","q8_0",32,32],["norm","same","f16",0,0]]'
}

@test "a terminal gets a table and a summary" {
	needs_terminal
	ck-select --only 'counters' --only 'scalar' --only 'mask' "$LOOK/before.npz" -o a.cks
	ck-select --only 'counters' --only 'scalar' "$LOOK/after.npz" -o b.cks
	equal "$(on_terminal 'ck-diff a.cks b.cks')" "\
CHANGE   TENSOR    A         B        MAX ERROR  REL. RMSE  COSINE  DIFFERING  NAN/INF
changed  counters  i64 [3]   i64 [3]          1  1.252e-19       1          1        0
missing  mask      bool [3]  -

tensors: 1 same, 1 missing, 1 changed; in all, max error 1 and relative RMSE 1.252e-19"
}

@test "two pipes in the same order are not spooled, and the figures never vary" {
	long_model | ck-extract -o a.cks
	ck-cast q4_k a.cks -o b.cks
	ck-diff -j 1 --tolerance 1 a.cks b.cks >want
	grep -q ^close want
	CK_ISA=scalar ck-diff -j 3 --tolerance 1 a.cks b.cks | cmp - want
	TMPDIR=/absent ck-diff -j 8 --tolerance 1 <(cat a.cks) <(cat b.cks) | cmp - want
}

@test "pipes in different orders, and FP8 weights with their scales, compare" {
	reports 1 ck-diff <(ck-extract "$LOOK/before.npz") <(ck-extract "$LOOK/after.npz")
	equal "$output" "$(ck-diff "$LOOK/before.npz" "$LOOK/after.npz")"
	reports 1 ck-diff <(ck-extract "$FIXTURES/cast/fp8") <(ck-cast -q f32 "$FIXTURES/cast/fp8")
	equal "$(grep '\s.\.weight\s' <<<"$output" | cut -f1 | xargs)" 'retyped retyped retyped'
}

@test "--key applies to both sides" {
	ck-diff --json --key ema "$FIXTURES/pytorch/training.ckpt" "$FIXTURES/pytorch/training.ckpt" >out.json
	equal "$(jq -c '[.tensors[].change] | unique' out.json)" '["same"]'
}

@test "trouble exits 2, with nothing compared" {
	exits 2 'absent: No such file' ck-diff "$MODEL" absent
	exits 2 'give two checkpoints' ck-diff "$MODEL"
	exits 2 'standard input is named twice' ck-diff - -
	exits 2 'cannot be negative' ck-diff --tolerance -1 "$MODEL" "$MODEL"
	exits 2 'takes no tolerance' ck-diff --shapes --tolerance 1 "$MODEL" "$MODEL"
	ck-cast f32 "$MODEL" -o whole.cks
	for size in 14000 -1; do
		reports 2 ck-diff -j 4 <(cat whole.cks) <(ck-cast f64 whole.cks | head -c "$size")
		equal "$output" ""
	done
}

@test "names stay text" {
	reports 1 ck-diff "$LOOK/hostile.gguf" "$LOOK/v1.gguf"
	[[ $output == *$'missing\tesc\\x1b]0;x\\x07\\tname\\n\t'* && $output != *$'\e'* ]]
	reports 1 ck-diff --json "$LOOK/hostile.gguf" "$LOOK/v1.gguf"
	equal "$(jq -ac '[.metadata[0].key, .tensors[0].name]' <<<"$output")" '["tab\tkey","esc\u001b]0;x\u0007\tname\n"]'
}

#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets $stderr
load helpers
load look

# damage FILE WORD...: changes the first byte of each word.
damage() {
	for word in "${@:2}"; do
		patch_bytes "$1" "$(grep -aobm 1 "$word" "$1" | head -n 1 | cut -d: -f1)" '?'
	done
}

@test "a sound checkpoint passes, in every format" {
	for input in "$MODEL" "$LOOK/marked.pt" "$LOOK/v1.gguf" "$FIXTURES"/{containers/shards,cast/fp8,pytorch/deflated.pt}; do
		reports 0 ck-check -q "$input"
		equal "$output$stderr" ""
	done
	exits 0 '^ck-check: ok: 5 tensors, 28.9 kB$' ck-check "$MODEL"
	equal "$(ck-check -q --json "$MODEL")" '{"checked": 5, "bad": []}'
}

@test "NaNs and infinities are counted, and the first is located" {
	cp "$LOOK/before.npz" .
	reports 1 ck-check before.npz
	equal "$output" "$(rows 'holes|before.npz|1 NaN, 2 infinities, first at [0]' 'complex|before.npz|1 NaN, first at [2]')"
	equal "$stderr" 'ck-check: 2 of 12 tensors are bad'
	reports 1 ck-check --json before.npz
	equal "$(jq -c '.bad[0]' <<<"$output")" \
		'{"name":"holes","file":"before.npz","damage":null,"nans":1,"infinities":2,"bad_blocks":null,"first":0}'
}

@test "one NaN is found anywhere in a long tensor, on a pipe too" {
	long_model >long.safetensors
	local start=$(($(wc -c <long.safetensors) - 2406400))
	for element in 0 65535 65536 700001 1203199; do
		cp long.safetensors bad.safetensors
		patch_bytes bad.safetensors $((start + 2 * element)) '\xc0\xff'
		TMPDIR=/absent reports 1 ck-check -j 4 < <(ck-extract bad.safetensors)
		equal "$(cut -f3 <<<"$output")" "1 NaN, first at [$((element / 256)), $((element % 256))]"
	done
}

@test "a quantized block's scale is checked" {
	reports 1 ck-check "$LOOK/v2.gguf"
	equal "$(cut -f1,3 <<<"$output")" "$(rows 'weight|1 block with a non-finite scale, first at [1, 32]')"
}

@test "every tensor under a wrong checksum is named, and no other" {
	cp "$LOOK/marked.pt" .
	damage marked.pt SHARED ALONE CUT
	ck-extract marked.pt >/dev/null # which checks none, like torch.load
	reports 1 ck-check -o report.tsv marked.pt
	equal "$(cut -f1 report.tsv | xargs)" 'head tail alone view'
	equal "$(grep -c $'\tmarked.pt\tis damaged: its checksum (CRC) is' report.tsv)" 4
	equal "$stderr" 'ck-check: 4 of 5 tensors are bad'
}

@test "checking goes on past a deflated member that is corrupt" {
	cp "$FIXTURES/numpy/deflated.npz" .
	local first
	first=$(ck-list deflated.npz | head -n 1 | cut -f1)
	patch_bytes deflated.npz $(($(grep -aob $'PK\3\4' deflated.npz | sed -n '2s/:.*//p') - 4)) '\x55\x55'
	reports 1 ck-check deflated.npz
	equal "$(cut -f1 <<<"$output")" "$first"
	[[ $output =~ corrupt|CRC ]]
}

@test "a TensorBundle's and a stream's checksums are checked" {
	cp "$FIXTURES"/tensorflow/plain.* .
	patch_bytes plain.data-00000-of-00001 0 '?'
	reports 1 ck-check plain.index
	equal "$(grep -c CRC <<<"$output")" 1
	ck-extract --checksum "$LOOK/marked.pt" -o summed.cks
	damage summed.cks SHARED ALONE
	reports 1 ck-check summed.cks
	equal "$(cut -f1 <<<"$output" | xargs)" 'head alone'
	fails "tensor 'head': is damaged" ck-check < <(cat summed.cks)
}

@test "a fault in the structure or a shard index is one line" {
	head -c -10 "$FIXTURES/containers/plain.safetensors" >cut.safetensors
	fails 'cut.safetensors: .*truncated' ck-check cut.safetensors
	cp -r "$FIXTURES/containers/shards" .
	rm shards/model-00002-of-00003.safetensors
	fails 'model-00002-of-00003.safetensors' ck-check shards
	ck-extract "$MODEL" -o whole.cks
	fails 'truncated' ck-check < <(head -c 14000 whole.cks)
}

@test "tensors without data are not passed in silence" {
	exits 0 'ok, but 5 of 5 tensors had no data' ck-check -q < <(ck-extract --dry-run "$MODEL")
}

@test "names stay text" {
	reports 1 ck-check "$LOOK/hostile.gguf"
	equal "$(cut -f1 <<<"$output")" 'esc\x1b]0;x\x07\tname\n'$'\n宽宽'
	reports 1 ck-check --json "$LOOK/hostile.gguf"
	equal "$(jq -r '.bad[0].name' <<<"$output")" $'esc\e]0;x\a\tname'
}

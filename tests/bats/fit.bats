#!/usr/bin/env bats
load helpers

EDIT=$FIXTURES/edit
BACKBONE=$EDIT/backbone.safetensors
CLASSIFIER=$EDIT/classifier.pt
MODEL=$FIXTURES/core/model.pt
FP8=$FIXTURES/cast/fp8

# suggestions TEMPLATE INPUT
suggestions() {
	ck-fit --json --to "$1" "$2" 2>/dev/null | jq -r '.suggestions | to_entries | map("\(.key)<\(.value)") | join(" ")'
}

@test "--partial loads a backbone under a new head, as load_state_dict does" {
	ck-fit --to "$CLASSIFIER" --partial --report report.json "$BACKBONE" -o out.cks 2>notes
	equal "$(ck-list out.cks)" "$(ck-list "$CLASSIFIER")"
	equal "$(digest out.cks)" "$(jq -r .sha256 "$EDIT/fitted.json")"
	equal "$(jq -c '[.missing, .unexpected]' report.json)" "$(jq -c '[.missing, .unexpected]' "$EDIT/fitted.json")"
	equal "$(cut -d' ' -f2- notes | paste -sd';')" "7 tensors loaded, 2 missing, 2 unexpected;missing: 'head.weight';missing: 'head.bias';unexpected: 'pooler.bias';unexpected: 'pooler.weight'"
	ck-fit --to "$CLASSIFIER" --partial --json "$BACKBONE" | cmp - report.json
	ck-extract "$BACKBONE" | ck-fit -q -j3 --to <(ck-extract "$CLASSIFIER") --partial | cmp - out.cks
	ck-extract "$CLASSIFIER" | ck-fit -q --to - --partial "$BACKBONE" | cmp - out.cks
}

@test "a missing tensor is an error, and the report is still made" {
	fails "backbone.safetensors: lacks 2 of the 9 tensors wanted: 'head.weight'" \
		ck-fit --to "$CLASSIFIER" --report report.json "$BACKBONE" -o out.cks
	[ ! -e out.cks ]
	fails "lacks 2 of" ck-fit --to "$CLASSIFIER" --json "$BACKBONE" -o printed.json
	cmp report.json printed.json
	equal "$(jq '.loaded | length' report.json)" 7
}

@test "--partial refuses to load nothing" {
	ck-rename --prefix module. "$MODEL" -o wrapped.cks
	fails "lacks 5 of the 5 .*'model.embed.weight' \(is it 'module.model.embed.weight'\?\)" ck-fit --partial --to "$MODEL" wrapped.cks
}

@test "a dry run is a template, but has no values to keep" {
	ck-cast -q --dry-run q8_0 "$MODEL" -o template.cks
	equal "$(ck-fit -q --to template.cks "$MODEL" | digest)" "$(cat "$FIXTURES/core/q8_0.sha256")"
	ck-select --exclude '*embed*' "$MODEL" -o less.cks
	fails "template.cks: has no values .*'model.embed.weight'" ck-fit --partial --to template.cks less.cks
	ck-extract --dry-run less.cks | ck-fit -q --partial --to template.cks | cmp - template.cks
}

@test "parts join into the whole" {
	for part in 1 2; do
		ck-fit -q --partial --to "$CLASSIFIER" --part $part/2 "$BACKBONE" -o late$part.cks
		ck-extract --part $part/2 "$BACKBONE" | ck-fit -q --partial --to "$CLASSIFIER" -o early$part.cks
	done
	equal "$(digest late1.cks late2.cks)" "$(jq -r .sha256 "$EDIT/fitted.json")"
	equal "$(digest early1.cks early2.cks)" "$(jq -r .sha256 "$EDIT/fitted.json")"
}

@test "a part may hold none of the input's bytes" {
	ck-select --only body.weight "$BACKBONE" -o one.cks
	ck-extract --part 2/2 one.cks | ck-fit -q --partial --to "$CLASSIFIER" -o part.cks
	ck-extract --part 1/2 one.cks | ck-fit -q --partial --to "$CLASSIFIER" -o other.cks
	equal "$(digest part.cks other.cks)" "$(ck-fit -q --partial --to "$CLASSIFIER" one.cks | digest)"
}

@test "the metadata is the template's" {
	ck-fit -q --to "$EDIT/after.gguf" "$EDIT/before.gguf" | ck-pack-gguf | cmp - "$EDIT/after.gguf"
}

@test "another shape is an error, even with --partial" {
	ck-shape --transpose '*embed*' "$MODEL" -o turned.cks
	fails "turned.cks: tensor 'model.embed.weight' is \[64, 96\], but \[96, 64\] is wanted \(transposed\?\)" \
		ck-fit --partial --to "$MODEL" turned.cks
	ck-shape --reshape '*norm*=1,-1' "$MODEL" -o ranked.cks
	fails "2 tensors do not fit" ck-fit --to "$MODEL" ranked.cks
	equal "$(ck-fit --json --to "$MODEL" ranked.cks 2>/dev/null | jq -r '.mismatched["model.layers.1.norm.weight"]')" \
		"is [1, 64], but [64] is wanted"
}

@test "integers only widen" {
	ck-select --only experts.0.w "$EDIT/arrays.npz" -o u8.cks
	ck-pack-gguf -q u8.cks | ck-extract -o i16.cks # GGUF has no u8
	ck-cast -q --rule '*=f32' f32 u8.cks -o f32.cks
	equal "$(ck-fit -q --to i16.cks u8.cks | ck-dump --raw | od -An -td2 | xargs)" "$(ck-dump --raw u8.cks | od -An -tu1 | xargs)"
	fails "is i16, but u8 is wanted, and there is no such cast" ck-fit --to u8.cks i16.cks
	fails "is f32, but i16 is wanted" ck-fit --to i16.cks f32.cks
	fails "is u8, but f32 is wanted, and integers become floats only" ck-fit --to f32.cks u8.cks
}

@test "a value too large for the template's dtype is an error" {
	ck-select --only huge "$FIXTURES/cast/wild.safetensors" | ck-cast --dry-run f16 -o template.cks
	fails "'huge'.* too large for f16" ck-fit -q --to template.cks "$FIXTURES/cast/wild.safetensors" -o out.cks
}

@test "an FP8 scale is applied, or travels with its weight" {
	scaled=$(awk '$1 == "fp8_scaled" { print $2 }' "$FIXTURES/cast/digests.tsv")
	ck-cast -q --dry-run f32 "$FP8" -o f32.cks
	equal "$(ck-fit -q --to f32.cks --report report.json "$FP8" | digest)" "$scaled"
	equal "$(jq -c .unexpected report.json)" '["a.input_scale"]'
	equal "$(ck-fit -q --to "$FP8" "$FP8" | ck-cast -q f32 | digest)" "$scaled"
	ck-cast -q f32 "$FP8" | ck-cast -q f8_e4m3 -o plain.cks
	ck-fit -q --to plain.cks "$FP8" | cmp - plain.cks
}

@test "an FP8 weight never meets another's scale" {
	ck-cast -q f32 "$FP8" -o f32.cks
	fails "wanted with an FP8 scale" ck-fit --partial --to "$FP8" f32.cks
	ck-select --exclude a.weight "$FP8" -o no-weight.cks
	fails "'a.weight' is missing, but its FP8 scale is not" ck-fit --partial --to "$FP8" no-weight.cks
	ck-select -q --exclude a.weight_scale_inv "$FP8" -o no-scale.cks 2>/dev/null
	fails "'a.weight' is FP8, and its scale is not in the input" ck-fit --partial --to "$FP8" no-scale.cks
}

@test "near misses have the same size and the same layer" {
	ck-rename --sub '0.mlp=0.feed_forward' --sub '1.norm.weight=1.Norm.gamma' --sub 'model.embed.weight=embed/weight' "$MODEL" -o near.cks
	equal "$(suggestions "$MODEL" near.cks | sed 's/model\.layers\.//g')" \
		"model.embed.weight<embed/weight 0.mlp.weight<0.feed_forward.weight 1.norm.weight<1.Norm.gamma"
	ck-rename --sub 'layers.1=layers.2' --sub 'embed.weight=x' --sub '^model.x=unrelated' "$MODEL" -o far.cks
	equal "$(suggestions "$MODEL" far.cks)" ""
}

@test "twenty thousand near misses are each the right one" {
	large_model large.safetensors 1
	ck-shape --reshape '*=-1' --split 'model.w0={w:20000,rest}' --unstack 'w=layers.#.attn.weight' large.safetensors |
		ck-select --only 'layers.*' -o many.cks
	ck-rename --prefix module. --sub attn=attention many.cks -o other.cks
	equal "$(ck-fit --json --to many.cks other.cks 2>/dev/null |
		jq '[.suggestions | to_entries[] | select(.value == "module." + (.key | sub("attn"; "attention")))] | length')" 20000
}

@test "usage, and the template among the dependencies" {
	exits 2 "--to is required" ck-fit "$MODEL"
	exits 2 "cannot both be standard input" ck-fit --to -
	exits 2 "--report needs a file" ck-fit --to "$MODEL" --report - "$MODEL"
	ck-fit -q --partial --to "$CLASSIFIER" "$BACKBONE" --deps out.d -o out
	grep -qF classifier.pt out.d
}

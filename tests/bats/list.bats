#!/usr/bin/env bats
load helpers
load look

@test "a pipe gets name, dtype, shape and bytes" {
	equal "$(ck-list "$LOOK/v1.gguf")" "$(rows 'weight|q8_0|[2, 64]|136' 'norm|f16|[1000]|2000')"
	equal "$(ck-list --json "$LOOK/v1.gguf" | jq -c '.tensors[0]')" '{"name":"weight","dtype":"q8_0","shape":[2,64],"bytes":136}'
}

@test "a terminal gets aligned columns, and totals by dtype" {
	needs_terminal
	equal "$(on_terminal "ck-list $LOOK/v1.gguf")" "\
NAME    DTYPE  SHAPE      SIZE
weight  q8_0   [2, 64]   136 B
norm    f16    [1000]   2.0 kB

DTYPE  TENSORS  PARAMETERS    SIZE  BITS/WEIGHT
f16          1       1,000  2.0 kB        16.00
q8_0         1         128   136 B         8.50
total        2       1,128  2.1 kB        15.15"
	equal "$(on_terminal "ck-list $LOOK/v1.gguf -o list.tsv; cat list.tsv")" "$(ck-list "$LOOK/v1.gguf")"
}

@test "a terminal gets one row for layers that are alike" {
	needs_terminal
	local header='' at=0 name
	for name in b.{0..2}.w b.10.w b.{0,1}.n b.{0,1}.e.{0,1} b.{0,1}.f.0 b.0.f.1 b.07.w b.3.w:0; do
		size=$([[ $name == *:0 ]] && echo 0 || echo 1)
		header+=",\"${name%:0}\":{\"dtype\":\"U8\",\"shape\":[$size],\"data_offsets\":[$at,$((at += size))]}"
	done
	printf '\0\4\0\0\0\0\0\0%-1024s%*s' "{${header#,}}" "$at" '' >x
	equal "$(on_terminal 'ck-list x' | grep ^b | cut -d' ' -f1 | paste -sd' ')" \
		'b.{0..2,10}.w b.0.n b.1.n b.{0..1}.e.{0..1} b.0.f.0 b.1.f.0 b.0.f.1 b.07.w b.3.w'
	equal "$(on_terminal 'ck-list --all x' | grep -c ^b) $(ck-list x | wc -l)" '15 15'
}

@test "--meta gives key, type and value, and shortens long arrays; JSON keeps them whole" {
	equal "$(ck-list --meta "$LOOK/v1.gguf" | grep -v template)" "$(rows 'general.architecture|string|demo' \
		'context|u32|512' 'tokens|string[40]|["t0", "t1", "t2", "t3", ...]' 'only.1|bool|true')"
	equal "$(ck-list --meta "$FIXTURES/containers/values.gguf" | grep -E '^(u?int64|float32|nested)')" \
		"$(rows 'uint64|u64|18446744073709551615' 'int64|i64|-9223372036854775808' 'float32|f32|1e-05' \
			'nested|array[2]|[[1, 2], [3]]')"
	equal "$(ck-list --json "$LOOK/v1.gguf" | jq -c '.metadata.tokens | [length, last]')" '[40,"t39"]'
}

@test "only a terminal has long strings shortened, and between characters" {
	needs_terminal
	[[ $(ck-list --meta "$LOOK/v1.gguf") == *"é version 1 $(printf 'x%.0s' {1..100})"* ]]
	equal "$(on_terminal "ck-list --meta $LOOK/v1.gguf" | grep template | tr -s ' ')" \
		"template string $(printf 'é%.0s' {1..30})..."
}

@test "names and metadata stay text in TSV and JSON" {
	equal "$(ck-list "$LOOK/hostile.gguf" | cut -f1)" 'esc\x1b]0;x\x07\tname\n'$'\n宽宽'
	equal "$(ck-list --meta "$LOOK/hostile.gguf" | tail -n +2)" "$(rows \
		'tab\tkey|string|two\nlines \x1b[31m"red"\u202e' 'bytes|string|\xff\x00!' 'nan|f32|nan' 'low|f64|-inf' \
		'quotes|string[2]|["a\", \"b", "\u202e\n"]')"
	ck-list --json --stats "$LOOK/hostile.gguf" >list.json
	equal "$(jq -ac '[.metadata | .bytes, .nan, .low] + [.tensors[0].name]' list.json)" \
		'["\ufffd\u0000!",null,null,"esc\u001b]0;x\u0007\tname\n"]'
	equal "$(grep -c $'[\e\a\t]' list.json)" 0
}

@test "wide characters and escapes keep a terminal's columns" {
	needs_terminal
	equal "$(on_terminal "ck-list $LOOK/hostile.gguf" | sed -n 2,3p)" \
		'esc\x1b]0;x\x07\tname\n  f32    [2]     8 B
宽宽                     f32    [2]     8 B'
}

@test "--stats gives NumPy's figures" {
	equal "$(ck-list --stats "$LOOK/before.npz" | cut -f1,5- | rounded)" "$(rounded <"$LOOK/stats.tsv")"
	ck-list --stats --json "$LOOK/before.npz" >list.json
	equal "$(jq -c '.tensors[] | select(.name == "mask") | .stats | [.min, .zeros, .histogram]' list.json)" '[0,1,[1,2]]'
	equal "$(jq -c '.tensors[-1].stats | [.mean, .nans, .histogram]' list.json)" '[null,0,null]'
}

@test "--stats draws the histogram on a terminal, in ASCII if need be" {
	needs_terminal
	local line="ck-select --only counters $LOOK/before.npz | ck-list --stats"
	[[ $(on_terminal "$line" | sed -n 2p) == *' 4.612e+18  2.16      0    0    0  ██   █' ]]
	[[ $(LOCALE=C on_terminal "$line" | sed -n 2p) == *' 0  @@   @' ]]
}

@test "--stats is the same on any instruction set, thread count and input, and spools no pipe" {
	long_model | ck-extract -o long.cks
	ck-list --stats -j 1 long.cks >want
	CK_ISA=scalar ck-list --stats -j 3 long.cks | cmp - want
	ck-extract long.cks | TMPDIR=/absent ck-list --stats -j 8 | cmp - want
	ck-cast f64 long.cks | ck-list --stats | cut -f5- | rounded | cmp - <(cut -f5- want | rounded)
}

@test "--stats dequantizes, and applies FP8 scales or says that it cannot" {
	ck-cast q8_0 "$MODEL" -o q8.cks
	equal "$(ck-list --stats q8.cks | cut -f5-)" "$(ck-cast f32 q8.cks | ck-list --stats | cut -f5-)"
	equal "$(ck-extract "$FIXTURES/cast/fp8" | ck-list --stats | grep '^.\.weight\s' | cut -f5-)" \
		"$(ck-cast f32 "$FIXTURES/cast/fp8" | ck-list --stats | grep '^.\.weight\s' | cut -f5-)"
	ck-select --only a.weight "$FIXTURES/cast/fp8" -o lost.cks
	exits 0 "'a.weight'.*without its scale.*measured as it is stored" ck-list --stats lost.cks
}

@test "--stats has no figures for a tensor without its data" {
	ck-extract --part 2/2 "$MODEL" | ck-list --stats >part.tsv
	equal "$(head -n 1 part.tsv | cut -f5-)" "$(rows '-|-|-|-|-|-|-|-|-|-')"
	equal "$(tail -n 1 part.tsv)" "$(ck-list --stats "$MODEL" | tail -n 1)"
}

@test "nothing is listed of a stream that is cut short" {
	ck-extract "$MODEL" -o whole.cks
	for flag in --json --meta --stats; do
		reports 1 ck-list "$flag" < <(head -c -1 whole.cks)
		equal "$output" ""
	done
}

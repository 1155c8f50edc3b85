#!/usr/bin/env bats
load helpers
load look

@test "values are printed as NumPy prints them" {
	ck-dump "$LOOK/before.npz" | diff - "$LOOK/dump.txt"
	ck-extract "$LOOK/before.npz" | TMPDIR=/absent ck-dump | diff - "$LOOK/dump.txt"
}

@test "--all prints every value" {
	ck-select --only matrix "$LOOK/before.npz" | ck-dump --all | diff - "$LOOK/dump-all.txt"
}

@test "a summary takes its values from both ends of a long tensor" {
	long_model U8 '[4700, 512]' >long
	equal "$(ck-dump long | tail -n +2 | tr -d '[].' | xargs)" \
		"$(ck-dump --raw long | od -An -v -tu1 -w512 | sed -n '1,3p; 4698,$p' | awk '{ print $1, $2, $3, $510, $511, $512 }' | xargs)"
}

@test "types that NumPy lacks are printed as their f32 values, under their own name" {
	ck-cast q8_0 "$MODEL" -o q8.cks
	for input in "$MODEL" q8.cks; do
		equal "$(ck-dump "$input" | grep -v ^model)" "$(ck-cast f32 "$input" | ck-dump | grep -v ^model)"
	done
	equal "$(ck-dump q8.cks | head -n 1)" "$(rows 'model.embed.weight|q8_0|[96, 64]')"
	equal "$(ck-dump "$FIXTURES/cast/fp8" | sed -n '/^a.weight\s/,/^$/p' | tail -n +2)" \
		"$(ck-cast f32 "$FIXTURES/cast/fp8" | ck-select --only a.weight | ck-dump | tail -n +2)"
}

@test "names stay text" {
	equal "$(ck-dump "$LOOK/hostile.gguf" | head -n 2)" "$(rows 'esc\x1b]0;x\x07\tname\n|f32|[2]' '[ 1. nan]')"
}

@test "--raw writes the stored bytes, but not to a terminal" {
	equal "$(digest "$MODEL")" "$(cat "$FIXTURES/core/stored.sha256")"
	needs_terminal
	[[ $(on_terminal "ck-dump --raw $MODEL") == *'will not write binary data to a terminal'* ]]
}

@test "missing data is an error, and leaves no file" {
	fails "'model.embed.weight': is listed without its data" ck-dump < <(ck-extract --dry-run "$MODEL")
	ck-extract "$MODEL" -o whole.cks
	fails 'truncated' ck-dump -o values.txt < <(head -c 20000 whole.cks)
	[ ! -e values.txt ]
}

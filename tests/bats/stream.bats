#!/usr/bin/env bats
load helpers

V1=$FIXTURES/stream/v1.cks
LARGE=$BATS_FILE_TMPDIR/large.safetensors

setup_file() {
	large_model "$BATS_FILE_TMPDIR/large.safetensors" 9
}

# piped FILE COMMAND...
piped() {
	"${@:2}" < <(cat "$1" 2>/dev/null)
}

# refused REGEX FILE: both as a file and down a pipe.
refused() {
	fails "$2: .*$1" ck-dump --raw "$2"
	fails "standard input: .*$1" piped "$2" ck-dump --raw
}

# damaged OFFSET BYTES: a copy of the stored stream, as bad.cks.
damaged() {
	cp "$V1" bad.cks
	patch_bytes bad.cks "$@"
}

@test "the main pipeline makes the gguf package's bytes" {
	ck-extract "$FIXTURES/core/model.pt" | ck-rename --strip model. | ck-cast q8_0 | ck-pack-gguf >out.gguf
	equal "$(digest out.gguf)" "$(cat "$FIXTURES/core/q8_0.sha256")"
	equal "$(names out.gguf | cut -d' ' -f1,2)" "embed.weight layers.0.norm.weight"
}

@test "a stream stored by version 1 opens whole" {
	equal "$(names "$V1")" "scalar empty two frames blocks fp8 factor"
	equal "$(digest "$V1")" "$(cat "$FIXTURES/stream/v1.sha256")"
	equal "$(piped "$V1" digest)" "$(cat "$FIXTURES/stream/v1.sha256")"
	equal "$(ck-list --json "$V1" | jq -c .metadata)" '{"count":7,"title":"naïve","nested":[[-1,2],["a"]]}'
	equal "$(ck-cast -q f32 "$V1" | ck-select --only fp8 | digest)" "$(cat "$FIXTURES/stream/v1-scaled.sha256")"
}

@test "parts stored by version 1 join" {
	equal "$(digest "$FIXTURES"/stream/v1-part{2,1}.cks)" "$(cat "$FIXTURES/stream/v1-parts.sha256")"
}

@test "ck writes the bytes that the specification gives" {
	ck-extract "$V1" | cmp - "$V1"
	piped "$V1" ck-extract | cmp - "$V1"
}

@test "large tensors arrive whole, spliced or copied, on any number of threads" {
	want=$(tail -c +521 "$LARGE" | sha256sum | cut -d' ' -f1)
	for splice in 0 1; do
		export CK_SPLICE=$splice
		equal "$(ck-extract "$LARGE" | ck-rename --prefix x | ck-extract | digest)" "$want"
		ck-extract "$LARGE" | ck-extract -o "$splice.cks"
		equal "$(digest "$splice.cks")" "$want"
		equal "$(ck-extract --checksum "$splice.cks" | ck-extract | digest)" "$want"
	done
	cmp 0.cks 1.cks
	for threads in 1 2 7; do
		equal "$(ck-extract "$LARGE" | ck-cast -j "$threads" f32 | ck-cast -j "$threads" bf16 | digest)" "$want"
	done
}

@test "output appended to a file is whole" {
	ck-extract "$LARGE" >plain.cks
	ck-extract "$LARGE" | ck-extract >>appended.cks
	cmp plain.cks appended.cks
}

@test "a stream cut anywhere is an error" {
	size=$(wc -c <"$V1")
	for keep in 5 63 64 100 400 448 512 600 1000 $((size - 129)) $((size - 128)) $((size - 64)) $((size - 1)); do
		head -c "$keep" "$V1" >cut.cks
		refused truncated cut.cks
	done
	fails 'standard input: .*truncated' piped cut.cks ck-list
}

@test "damage is named" {
	damaged 20 '\x01'
	refused 'preamble is damaged' bad.cks
	damaged 80 '\xff'
	refused 'manifest is damaged' bad.cks
	damaged 5000 '\xff\xff'
	refused "tensor 'two frames'.*(CRC|checksum)" bad.cks
	damaged $(($(wc -c <"$V1") - 128)) 'DATA'
	refused damaged bad.cks
}

@test "a later version is refused by number" {
	damaged 8 '\x02'
	refused 'version 2' bad.cks
}

@test "two streams end to end are not taken for one" {
	cat "$V1" "$V1" >two.cks
	refused "follow the stream's END" two.cks
}

@test "a dry run lists everything and packs nothing" {
	ck-extract --dry-run "$LARGE" >dry.cks
	equal "$(ck-list dry.cks | cut -f1-4)" "$(ck-list "$LARGE" | cut -f1-4)"
	[ "$(wc -c <dry.cks)" -lt 1024 ]
	fails "model.w0.*(dry run|no data|bytes)" ck-pack-gguf dry.cks
}

@test "several inputs merge, and a name met twice is an error" {
	equal "$(piped "$V1" names "$LARGE" -)" "$(names "$LARGE") $(names "$V1")"
	fails "'scalar'" ck-list "$V1" "$V1"
}

@test "only what must wait is spooled" {
	ck-extract "$LARGE" | TMPDIR=/nonexistent ck-cast -q q8_0 | TMPDIR=/nonexistent ck-pack-gguf >out.gguf
	equal "$(digest out.gguf)" "$(ck-cast -q q8_0 "$LARGE" | digest)"
	TMPDIR=/nonexistent fails 'set TMPDIR' piped "$LARGE" ck-list
}

@test "the spool gives back the space of what has been used" {
	needs_linux fallocate
	mkdir spool
	ck-extract "$LARGE" | (echo "$BASHPID" >pid && TMPDIR=$PWD/spool exec ck-shape -j1 --split '*.w*=*.w*.{a,b}@1') | {
		head -c 22000000 >/dev/null # into the third matrix
		find "/proc/$(cat pid)/fd" -lname "$PWD/spool/*" -exec stat -L -c '%s %b' {} + >usage
		cat >/dev/null
	}
	read -r size blocks <usage
	equal "$size" $((27 << 20))
	[ $((blocks * 512)) -lt $((10 << 20)) ]
}

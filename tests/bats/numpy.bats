#!/usr/bin/env bats
load helpers
load formats

NP=$FIXTURES/numpy

@test "every version, dtype and order reads as numpy reads it" {
	reads_as_expected "$NP"
}

@test "an untyped array needs a type of its size" {
	only_listed 'bfloat16.*--untyped bf16' "$NP/bf16.npy"
	only_listed '2 bytes each, so --untyped f32 does not fit' --untyped f32 "$NP/bf16.npy"
}

@test "what is left out is noted" {
	exits 0 'skipped 2 array.*: text, record$' ck-list "$NP/mixed.npz"
	cat "$NP/v1.npy" "$NP/v3.npy" >two.npy
	exits 0 "ignored 130 bytes after the array 'two'" ck-list two.npy
}

@test "what cannot be read is refused with the cause" {
	only_listed "unsupported dtype '<c16'" "$NP/c128.npz"
	fails "'v1.npy': it is compressed with LZMA" ck-list "$NP/lzma.npz"
}

@test "two archives in one file are refused" {
	cat "$NP/mixed.npz" "$NP/mixed.npz" >twice.npz
	fails 'several saves in one file' ck-list twice.npz
}

@test "another zip archive is refused, with the first few of its files" {
	fails 'holds 4 files: a.txt, b.txt, c.txt, \.\.\.$' ck-list "$NP/other.zip"
}

@test "a bad header is refused" {
	cp "$NP/v1.npy" bad.npy
	patch_bytes bad.npy "$(offset_of bad.npy False)" f
	fails 'header is malformed' ck-list bad.npy
	patch_bytes bad.npy 6 '\x04'
	fails 'version 4.0' ck-list bad.npy
	patch_bytes bad.npy 6 '\x02'
	fails 'header of [0-9]+ bytes is over the limit' ck-list bad.npy
}

@test "a cut file says how much is missing" {
	head -c -5 "$NP/v1.npy" >cut.npy
	fails '5 of its 48 bytes are missing' ck-list cut.npy
	head -c 100 "$NP/v1.npy" >cut.npy
	fails 'header: truncated: 28 bytes' ck-list cut.npy
	head -c 200 "$NP/dtypes.npz" >cut.npz
	fails 'truncated.*at least 32 more' ck-list cut.npz
}

@test "a changed byte in an .npz is found without --verify" {
	cp "$NP/dtypes.npz" value.npz
	patch_bytes value.npz 200 '\x55\xaa'
	fails "value.npz: .*'f8.*CRC" ck-extract value.npz
	cp "$NP/dtypes.npz" header.npz
	patch_bytes header.npz $(($(offset_of header.npz '<f8') + 1)) i
	fails "header.npz: .*'f8.*CRC" ck-extract header.npz
	cp "$NP/deflated.npz" packed.npz
	patch_bytes packed.npz $(($(offset_of packed.npz long.npy) + 400)) '\x55\xaa'
	fails 'packed.npz: .*(CRC|corrupt)' ck-extract packed.npz
}

@test "ck-pack-npz: keeps dtypes and shapes, with equal bytes on a pipe" {
	for file in dtypes.npz deflated.npz v3.npy; do
		ck-pack-npz "$NP/$file" -o out.npz
		equal "$(listing out.npz)" "$(listing "$NP/$file")"
		equal "$(digest out.npz)" "$(digest "$NP/$file")"
		ck-extract "$NP/$file" | ck-pack-npz | cmp - out.npz
	done
}

@test "ck-pack-npz: widens bf16 with a note" {
	exits 0 'bf16.*f32' ck-pack-npz --untyped bf16 "$NP/bf16.npy" -o out.npz
	equal "$(listing out.npz)" 'bf16:f32:[2,3]'
}

@test "ck-pack-npz: refuses names that would be misread" {
	ck-rename --prefix ../ "$NP/v1.npy" >outside.cks
	fails 'outside the folder' ck-pack-npz outside.cks -o out.npz
	cp "$NP/v3.npy" v1.npy.npy
	fails 'could not tell it from' ck-pack-npz "$NP/v1.npy" v1.npy.npy -o out.npz
	[ ! -e out.npz ]
}

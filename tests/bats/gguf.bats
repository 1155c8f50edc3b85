#!/usr/bin/env bats
load helpers
load formats

F=$FIXTURES/containers

@test "files read as the gguf package reads them" {
	for name in plain merged values; do
		equal "$(digest "$F/$name.gguf")" "$(cat "$F/${name/merged/plain}.sha256")"
	done
}

@test "ck-pack-gguf writes the gguf package's bytes" {
	ck-pack-gguf --arch demo "$F/plain.fdl" | cmp - "$F/plain.gguf"
	ck-pack-gguf "$F/merged.gguf" | cmp - "$F/plain.gguf"
	ck-extract "$F/values.gguf" | ck-pack-gguf 2>warnings | cmp - "$F/values.gguf"
	grep -q "key 'nested' holds nested arrays" warnings
}

@test "a dtype that GGUF lacks is widened or refused" {
	safetensors "{$(entry w U8 2 0 2)}" $'\xff\x01'
	ck-pack-gguf x.safetensors -o x.gguf 2>notes
	grep -q i16 notes
	equal "$(ck-dump --raw x.gguf | od -An -td2 | xargs)" '255 1'
	fails "uint64|complex64" ck-pack-gguf -q "$F/dtypes.safetensors" -o y
	[ ! -e y ]
}

@test "ck-pack-gguf warns of what ggml will not load, even under -q" {
	long=$(printf 'n%.0s' {1..63})
	safetensors "{$(entry "$long" F32 1,1,1,1 0 4)}" 1234
	exits 0 '^$' ck-pack-gguf x.safetensors
	safetensors "{$(entry "${long}n" F32 1 0 4)}" 1234
	exits 0 'over 63 bytes' ck-pack-gguf -q x.safetensors
	safetensors "{$(entry w F32 1,1,1,1,1 0 4)}" 1234
	exits 0 "'w' has more than 4 dimensions" ck-pack-gguf x.safetensors
}

@test "a tensor of an unknown type is listed, and the others can be selected" {
	for type in 4 128; do
		damaged "$F/plain.gguf" 94 "$(printf '\\x%02x' $type)"
		only_listed "unknown dtype $type [^:]*$" x
		equal "$(ck-select -q --exclude a.bias x | digest)" "$(ck-select --exclude a.bias "$F/plain.gguf" | digest)"
	done
}

@test "FP8 from a GGUF stays ggml's type 43, and other FP8 is widened as older ggml needs" {
	safetensors "{$(entry w F8_E4M3 4 0 4)}" 8@Hh
	ck-pack-gguf -q x.safetensors -o wide.gguf
	equal "$(listing wide.gguf)" 'w:f16:[4]'
	damaged wide.gguf 45 '\x2b'
	equal "$(listing x)" 'w:f8_e4m3:[4]'
	ck-extract x | ck-pack-gguf -o copy.gguf
	cmp -n 68 x copy.gguf
}

@test "damage to a GGUF is named" {
	refused() {
		damaged "$F/plain.gguf" "$2" "$3"
		fails "x: .*$1" ck-list x
	}
	refused 'big-endian' 4 '\0\0\0\x03'
	refused 'version 1 ' 4 '\x01'
	refused 'tensors exceeds the limit' 14 '\x01'
	refused "key 'general.architecture': unknown value type 13" 52 '\x0d'
	refused 'not a multiple of the alignment' 98 '\x04'
	refused 'overlap' 98 '\x20'
	damaged "$F/values.gguf" 97 '\0'
	fails 'general.alignment' ck-list x
}

@test "GGUF version 2 reads, and bytes after the end are noted" {
	damaged "$F/plain.gguf" 4 '\x02'
	equal "$(digest x)" "$(cat "$F/plain.sha256")"
	printf 12345 >>x
	exits 0 'ignored 5 bytes' ck-list x
}

@test "a file cut anywhere is called truncated" {
	cut_is_truncated "$F/plain.gguf"
	head -c -100 "$F/plain.gguf" >x
	fails '100 bytes are missing' ck-list x
}

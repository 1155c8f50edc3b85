#!/usr/bin/env bats
# safetensors, GGUF and fdl files. The fixtures are the real tools' output, so most checks are a cmp.
load helpers

F=$FIXTURES/containers
PLAIN='a.bias a.weight b.weight c.weight d.weight'

# safetensors JSON DATA: writes x.safetensors.
safetensors() {
	local size
	size=$(printf '%s' "$1" | wc -c)
	printf '%b%s%s' "$(printf '\\x%02x\\x%02x' $((size % 256)) $((size / 256)))\\0\\0\\0\\0\\0\\0" "$1" "$2" >x.safetensors
}

# entry NAME DTYPE SHAPE START END
entry() {
	printf '"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}' "$@"
}

# damaged FILE OFFSET BYTES: writes a patched copy, x.
damaged() {
	cat "$F/$1" >x
	patch_bytes x "$2" "$3"
}

@test "each format reads as its own library does" {
	for file in plain.safetensors plain.gguf plain.fdl merged.gguf dtypes.safetensors values.gguf; do
		stem=${file%.*}
		equal "$(digest "$F/$file")" "$(cat "$F/${stem/merged/plain}.sha256")"
	done
	equal "$(names "$F/plain.fdl")" "$PLAIN"
}

@test "the packers write the real writers' bytes" {
	ck-pack-gguf --arch demo "$F/plain.fdl" | cmp - "$F/plain.gguf"
	ck-pack-safetensors "$F/plain.fdl" | cmp - "$F/plain.safetensors"
	ck-pack-fdl -q "$F/plain.gguf" | cmp - "$F/plain.fdl"
	ck-pack-gguf "$F/merged.gguf" | cmp - "$F/plain.gguf"
}

@test "every dtype, value type and shape survives a pipe" {
	ck-extract "$F/dtypes.safetensors" | ck-pack-safetensors | cmp - "$F/dtypes.safetensors"
	ck-extract "$F/values.gguf" | ck-pack-gguf 2>warnings | cmp - "$F/values.gguf"
	grep -q "key 'nested' holds nested arrays" warnings
}

@test "fdl is sorted by name" {
	ck-pack-fdl "$F"/shards/model-0000{3,1,2}-of-00003.safetensors | cmp - "$F/plain.fdl"
}

@test "typed metadata becomes JSON text in safetensors" {
	ck-cast -q f32 "$F/values.gguf" | ck-pack-safetensors -o x 2>notes
	grep -q 'as JSON text' notes
	for want in '"int64":"-9223372036854775808"' '"uint64":"18446744073709551615"' '"float32":"1e-05"' \
		'"bool":"true"' '"nested":"[[1, 2], [3]]"' '"general.architecture":"demo"' '"format":"pt"'; do
		grep -qaF "$want" x
	done
}

@test "a dtype that the format lacks is widened or refused" {
	safetensors "{$(entry w U8 2 0 2)}" $'\xff\x01'
	ck-pack-gguf x.safetensors -o x.gguf 2>notes
	grep -q i16 notes
	equal "$(ck-dump --raw x.gguf | od -An -td2 | xargs)" '255 1'
	fails "uint64|complex64" ck-pack-gguf -q "$F/dtypes.safetensors" -o y
	fails "blocks.*ck-cast" ck-pack-safetensors -q "$F/values.gguf" -o y
	fails "ck-cast" ck-pack-fdl -q "$F/dtypes.safetensors" -o y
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

@test "only the tensors that would misalign others move" {
	for name in a b c d e; do
		case $name in
		a) safetensors "{$(entry a F16 4 0 8)}" 12345678 ;;
		b) safetensors "{$(entry b U8 3 0 3)}" 123 ;;
		c) safetensors "{$(entry c F32 2 0 8)}" 12345678 ;;
		d) safetensors "{$(entry d F16 1 0 2)}" 12 ;;
		e) safetensors "{$(entry e I64 1 0 8)}" 12345678 ;;
		esac
		mv x.safetensors $name
	done
	equal "$(ck-pack-safetensors a b c d e | names)" 'a c e d b'
	equal "$(ck-pack-safetensors a c e d b | names)" 'a c e d b'
	equal "$(ck-pack-safetensors d a b | names)" 'd a b'
}

@test "safetensors refuses the name that it reserves" {
	ck-rename --sub '^a.bias$=__metadata__' "$F/plain.fdl" -o x.cks
	fails 'reserves this name' ck-pack-safetensors x.cks
}

@test "safetensors tensors are listed in the order of their bytes" {
	safetensors " {$(entry b U8 1 1 2),\"__metadata__\":null,$(entry a U8 1 0 1),$(entry none U8 0 1 1)} " xy
	equal "$(names x.safetensors)" 'a none b'
}

@test "a safetensors length that looks like another format's start is still one" {
	for size in 123 640 8827; do # '{', a pickle's first bytes, and '{"'
		safetensors "$(printf '%-*s' $size "{$(entry w U8 1 0 1)}")" x
		equal "$(names x.safetensors)" w
	done
}

@test "safetensors is validated as strictly as by its library" {
	refused() {
		safetensors "$2" "$3"
		fails "x.safetensors: .*$1" ck-list x.safetensors
	}
	a=$(entry a U8 2 0 2)
	refused 'overlap' "{$a,$(entry b U8 2 1 3)}" 123
	refused '1 bytes before it belong to no tensor' "{$a,$(entry b U8 1 3 4)}" 1234
	refused 'twice' "{$a,$a}" 12
	refused '3 bytes after its last tensor' "{$a}" 12345
	refused '1 byte is missing' "{$a}" 1
	refused 'needs 8 bytes, but its offsets span 2' "{$(entry a F32 2 0 2)}" 12
	refused 'data_offsets' "{$(entry a U8 2 2 0)}" 12
	refused 'shape' "{$(entry a U8 -2 0 2)}" 12
	refused 'shape' "{$(entry a U8 2.0 0 2)}" 12
	refused 'one "dtype"' "{${a%\}},\"dtype\":\"I8\"}}" 12
	refused "unsupported dtype 'u8'" "{$(entry a u8 2 0 2)}" 12
	refused 'only strings' "{\"__metadata__\":{\"n\":1},$a}" 12
	refused 'invalid JSON at line 1' "{$a,}" 12
	damaged plain.safetensors 0 '\x01\xe1\xf5\x05'
	fails '100000001 bytes exceeds .* 100 MB' ck-list x
}

@test "damage to a GGUF is named" {
	refused() {
		damaged plain.gguf "$2" "$3"
		fails "x: .*$1" ck-list x
	}
	refused 'big-endian' 4 '\0\0\0\x03'
	refused 'version 1 ' 4 '\x01'
	refused 'tensors exceeds the limit' 14 '\x01'
	refused "key 'general.architecture': unknown value type 13" 52 '\x0d'
	refused "tensor 'a.bias': unknown dtype 4 " 94 '\x04'
	refused "tensor 'a.bias': unknown dtype 128 " 94 '\x80'
	refused 'not a multiple of the alignment' 98 '\x04'
	refused 'overlap' 98 '\x20'
	damaged values.gguf 97 '\0'
	fails 'general.alignment' ck-list x
}

@test "GGUF version 2 reads, and bytes after the end are noted" {
	damaged plain.gguf 4 '\x02'
	equal "$(digest x)" "$(cat "$F/plain.sha256")"
	printf 12345 >>x
	exits 0 'ignored 5 bytes' ck-list x
}

@test "a file cut anywhere is called truncated" {
	for file in plain.safetensors plain.gguf plain.fdl; do
		for size in 9 23 60 100 200 $(($(wc -c <"$F/$file") - 1)); do
			head -c "$size" "$F/$file" >x
			fails 'x: .*truncated' ck-list x
		done
	done
	head -c -100 "$F/plain.gguf" >x
	fails '100 bytes are missing' ck-list x
}

@test "fdl refuses another version, and bytes after the end" {
	damaged plain.fdl 4 '\x02'
	fails 'version 2' ck-list x
	damaged plain.fdl 8 '\x04'
	fails 'after its last tensor' ck-list x
}

@test "what is not a checkpoint is called what it is" {
	called() {
		printf '%b' "$2" >x.gguf
		fails "x.gguf: .*$1" ck-list x.gguf
	}
	called 'is empty' ''
	called 'Git LFS pointer' 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n'
	called 'HTML page' '\n<!DOCTYPE html>\n<title>404</title>'
	called 'XML' '<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>'
	called 'JSON error.*Invalid credentials' '{"error":"Invalid credentials"}'
	called 'no "weight_map"' '{"hidden_size": 8}'
	called "plain text.*'Entry not found'" 'Entry not found'
	called 'gzip' '\x1f\x8b\x08\0\0\0\0\0\0\x03'
	called 'xz' '\xfd7zXZ\0\0\x04\xe6\xd6'
	called 'zstd' '\x28\xb5\x2f\xfd\x04\x58\0\0\0\0'
	called 'old GGJT' 'tjgg\x03\0\0\0\0\x7d\0\0'
	called 'unrecognised format' '\xde\xad\xbe\xef\xde\xad\xbe\xef\xde\xad'
	head -c 5000 /dev/zero >x
	fails 'zero bytes' ck-list x
	tar -cf x -C "$F" plain.gguf
	fails 'tar archive' ck-list x
}

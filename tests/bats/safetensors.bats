#!/usr/bin/env bats
load helpers
load formats

F=$FIXTURES/containers

@test "files read as the library reads them" {
	for name in plain dtypes; do
		equal "$(digest "$F/$name.safetensors")" "$(cat "$F/$name.sha256")"
	done
}

@test "ck-pack-safetensors writes the library's bytes" {
	ck-pack-safetensors "$F/plain.fdl" | cmp - "$F/plain.safetensors"
	ck-extract "$F/dtypes.safetensors" | ck-pack-safetensors | cmp - "$F/dtypes.safetensors"
}

@test "a block type is refused" {
	fails "blocks.*ck-cast" ck-pack-safetensors -q "$F/values.gguf" -o y
	[ ! -e y ]
}

@test "typed metadata becomes JSON text in safetensors" {
	ck-cast -q f32 "$F/values.gguf" | ck-pack-safetensors -o x 2>notes
	grep -q 'as JSON text' notes
	for want in '"int64":"-9223372036854775808"' '"uint64":"18446744073709551615"' '"float32":"1e-05"' \
		'"bool":"true"' '"nested":"[[1, 2], [3]]"' '"general.architecture":"demo"' '"format":"pt"'; do
		grep -qaF "$want" x
	done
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

@test "a tensor of an unknown type is listed, and the others can be selected" {
	safetensors "{$(entry a F6_E2M3 2,2 0 3),$(entry b F8_E8M0 2 3 5)}" $'abc\x7e\x7f'
	only_listed "unsupported dtype 'F6_E2M3'" x.safetensors
	equal "$(listing x.safetensors)" 'a:opaque:[2,2] b:e8m0:[2]'
	equal "$(ck-select -q --only b x.safetensors | ck-pack-pt | ck-dump --raw)" $'\x7e\x7f'
	for program in 'ck-cast f32' ck-pack-gguf ck-pack-npz 'ck-dump --raw'; do
		# shellcheck disable=SC2086
		fails "tensor 'a'" $program -q x.safetensors
	done
}

@test "a header of too many values meets a limit" {
	{ printf '\0\0\0\3\0\0\0\0{"a":[' && yes 0, | tr -d '\n' | head -c $((3 << 24)); } >x.safetensors
	fails 'over the limit of 20000000 keys and values' ck-list x.safetensors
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
	refused 'only strings' "{\"__metadata__\":{\"n\":1},$a}" 12
	refused 'invalid JSON at line 1' "{$a,}" 12
	damaged "$F/plain.safetensors" 0 '\x01\xe1\xf5\x05'
	fails '100000001 bytes exceeds .* 100 MB' ck-list x
}

@test "a file cut anywhere is called truncated" {
	cut_is_truncated "$F/plain.safetensors"
	head -c 9 "$F/plain.safetensors" >x
	fails 'x: .*truncated' ck-list x
}

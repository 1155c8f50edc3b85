#!/usr/bin/env bats
# Memory, descriptors and temporary space, and pages that pass between programs by reference.
load helpers

# sparse_model FILE COUNT SHAPE: safetensors with that many f32 tensors of zeros, which take no disk.
sparse_model() {
	local size=$((4 * ${3//,/*})) header='' i
	for ((i = 0; i < $2; i++)); do
		header+=",\"w$i\":{\"dtype\":\"F32\",\"shape\":[$3],\"data_offsets\":[$((i * size)),$((i * size + size))]}"
	done
	printf '\x00\x20\x00\x00\x00\x00\x00\x00%-8192s' "{${header#,}}" >"$1"
	truncate -s $((8200 + $2 * size)) "$1"
}

# Sanitizers hold freed memory back, and reserve terabytes of addresses.
needs_plain_build() {
	[ -z "${CK_SANITIZE:-}" ] || skip "a sanitizer changes the use of memory"
}

# peak COMMAND...: runs it as a stage of a pipeline, and prints its peak memory in MB.
peak() {
	/usr/bin/time -f %M -o peak "$@" | cat >/dev/null
	((PIPESTATUS[0] == 0)) && echo $(($(cat peak) / 1024))
}

# under MB COMMAND...
under() {
	local used
	used=$(peak "${@:2}") || return
	((used < $1)) || equal "$used MB" "under $1 MB for ${*:2}"
}

@test "memory stays flat, whether the tensors are many or one is large" {
	needs_plain_build
	sparse_model many 48 512,1024
	sparse_model large 1 24576,1024
	for model in many large; do
		under 24 ck-cast -q -j2 q8_0 $model
		under 24 ck-cast -q -j2 f16 < <(ck-extract --checksum $model)
		under 24 ck-pack-gguf < <(ck-extract $model)
		under 24 ck-cast -q -j2 f16 $model -o /dev/null
		under 24 ck-check -q -j2 $model
	done
}

@test "a transpose holds one matrix, and frees it, even if only a part was wanted" {
	needs_plain_build
	sparse_model many 48 512,1024
	sparse_model stack 1 48,512,1024
	under 32 ck-shape -j2 --transpose '*' many
	under 32 ck-shape -j2 --transpose '*' --split '*=*.{a,b}@-2' stack
	TMPDIR=/nonexistent under 32 ck-shape -j2 --transpose '*' < <(ck-extract stack)
	under 32 ck-shape -j2 --transpose '*' --split '*=*.{a,b}' --part 1/2 many
}

@test "threads fit under ulimit -v, and a limit that cannot be met is named" {
	needs_plain_build
	sparse_model large 1 24576,1024
	(ulimit -v 300000 && ck-cast -q -j64 q8_0 large >/dev/null)
	fails 'out of memory.*ulimit -v' bash -c 'ulimit -v 80000; ck-shape --transpose w0 large'
	sparse_model many 40 4,4
	fails 'Too many open files.*ulimit -n' bash -c 'ulimit -n 30; ck-pack-safetensors -q --split 200 many -o shards'
	[ ! -e shards ]
}

@test "a spool of much of the model is announced, and one of a tensor at a time is not" {
	sparse_model many 20 1024,1024
	exits 0 '^$' ck-shape --split '*=*.{a,b}@1' < <(ck-extract many)
	ck-rename --sub '^w0$=w20' many | ck-rename --sub '^w19$=w0' | ck-rename --sub '^w20$=w19' -o swapped
	TMPDIR=$PWD exits 0 "up to 79 MB .* temporary file in $PWD" ck-shape --stack 'w#=w' < <(cat swapped)
}

# The reader leaves the end in the pipe until the writer has exited.
@test "a file that changes after its pages were spliced does not change the output" {
	large_model in 7
	size=$(ck-extract in | wc -c)
	ck-extract in >wanted
	{ ck-extract in && touch ended; } | {
		head -c $((size - 500000))
		for _ in {1..500}; do [ -e ended ] || sleep 0.01; done
		patch_bytes in $(($(wc -c <in) - 100000)) '\xff\xff'
		cat
	} >got
	[ -e ended ]
	cmp wanted got
}

@test "pages given to a pipe are never written again" {
	large_model in 8
	ck-cast -j1 f32 in -o wanted
	for threads in 1 3; do
		ck-cast -j$threads f32 in | ck-extract | ck-extract | ck-extract | ck-extract | ck-extract | ck-extract |
			ck-extract | ck-extract | ck-extract | ck-extract | ck-extract | ck-extract | { sleep 0.2 && cmp - wanted; }
	done
}

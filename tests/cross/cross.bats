#!/usr/bin/env bats
# What `make test-cross` has built. Only the programs for musl can run here.
load ../bats/helpers

MUSL=$CK_BUILD/cross/x86_64-linux-musl/bin

# same SCRIPT: it writes the same bytes, and some, with the programs for musl as with this machine's.
same() {
	[ "$(uname -m)" = x86_64 ] || skip "this machine cannot run programs for x86-64"
	bash -eo pipefail -c "$1" >want
	PATH=$MUSL:$PATH bash -eo pipefail -c "$1" >got
	[ -s got ]
	cmp got want
}

# magic FILE: the first eight bytes, which in Mach-O end with the kind of CPU.
magic() {
	od -An -N8 -tx1 "$1" | tr -d ' '
}

@test "every program and helper is built for macOS, and looks for libck by a relative path" {
	for kind in aarch64:0c x86_64:07; do
		folder=$CK_BUILD/cross/${kind%:*}-macos
		for file in "$CK_BUILD"/bin/* lib/{ck-read-url,ck-read-hdf5,libcktensor.0.dylib}; do
			equal "$(magic "$folder/${file#"$CK_BUILD"}")" "cffaedfe${kind#*:}000001"
		done
		tr '\0' '\n' <"$folder/bin/ck-list" >words
		grep -qax @rpath/libcktensor.0.dylib words
		grep -qax @loader_path/../lib words
		grep -qax @loader_path/../lib/ck words
	done
}

@test "every program is built for musl, with nothing of glibc" {
	for program in "$CK_BUILD"/bin/*; do
		equal "$(grep -ac GLIBC "$MUSL/${program##*/}")" 0
	done
}

@test "musl: a model's folder becomes a quantized GGUF" {
	same "ck-hf '$FIXTURES/hf/llama' | ck-cast -q q4_k_m | ck-pack-gguf -o out.gguf; cat out.gguf"
}

@test "musl: a deflated pickle is renamed, packed and printed" {
	same "ck-extract '$FIXTURES/pytorch/deflated.pt' | ck-rename --sub '^([\w\-])=x.\1' | ck-pack-safetensors -o out.safetensors
		cat out.safetensors; ck-dump out.safetensors"
}

@test "musl: the CPU's vector instructions are found" {
	grep -qw avx2 /proc/cpuinfo || skip "this CPU lacks AVX2"
	CK_ISA=avx2 same "ck-cast -q q8_0 '$FIXTURES/cast/model.gguf'"
}

@test "musl: threads have the stack that the codebook searches need" {
	large_model large.safetensors 1
	for type in iq2_s iq3_s; do
		same "ck-cast -q -j4 --pure $type large.safetensors"
	done
}

#!/usr/bin/env bats
# The installed library, as its users build against it.
load helpers
load builds

EXAMPLES=$ROOT/docs/examples
STRICT=(-Wall -Wextra -Wconversion -pedantic -Werror ${CK_SANITIZE:+"-fsanitize=$CK_SANITIZE"})

setup_file() {
	export PREFIX=$BATS_FILE_TMPDIR/prefix PKG_CONFIG_PATH=$BATS_FILE_TMPDIR/prefix/lib/pkgconfig
	make -s -C "$ROOT" install BUILD="${CK_BUILD#"$ROOT"/}" CC="${CK_CC:-cc}" SANITIZE="$CK_SANITIZE" PREFIX="$PREFIX"
}

# build SOURCE PROGRAM [PACKAGE]
build() {
	needs pkg-config
	local flags compiler
	read -ra flags < <(pkg-config --cflags --libs cktensor "${@:3}")
	read -ra compiler <<<"${COMPILER:-${CK_CC:-cc} -std=c99}"
	"${compiler[@]}" "${STRICT[@]}" "$1" -o "$2" "${flags[@]}"
}

# A sanitized library needs the run-time of the compiler that built it.
cxx() {
	if [[ $CK_CC == *clang* ]]; then echo clang++; else echo c++; fi
}

@test "the exported symbols include the released ones, and are the ones that the headers declare" {
	needs nm
	nm -D --defined-only "$PREFIX/lib/ck/libcktensor.so" | awk '$3 !~ /^_/ { print $3 }' | LC_ALL=C sort >exported
	equal "$(LC_ALL=C comm -23 "$ROOT/tests/symbols.txt" exported)" ""
	grep -rh '^CK_API' "$PREFIX"/include/ck | sed 's/(.*//; s/.*[ *]//' | LC_ALL=C sort | diff - exported
}

@test "every header stands alone in C and C++, and ck.h has them all" {
	needs "$(cxx)"
	for header in "$PREFIX"/include/ck/*.h; do
		name=${header##*/}
		echo "#include <ck/$name>" >"alone-$name.c"
		[[ $name == @(ck|experimental).h ]] || grep -qF "\"ck/$name\"" "$PREFIX/include/ck/ck.h"
	done
	${CK_CC:-cc} -std=c99 "${STRICT[@]}" -I"$PREFIX/include" -fsyntax-only alone*.c
	"$(cxx)" -std=c++11 "${STRICT[@]}" -I"$PREFIX/include" -fsyntax-only -x c++ alone*.c
}

@test "what write.c saves, read.c and ck-list read" {
	build "$EXAMPLES/write.c" write
	build "$EXAMPLES/read.c" read
	for format in gguf safetensors; do
		./write $format out
		equal "$(./read out | sort)" $'fc.bias: f32, 2 values\nfc.weight: f16, 6 values'
		equal "$(./read out fc.weight)" $'1 2 3\n-4 0.5 6'
		equal "$(ck-list --json out | jq -r '.metadata | "\(."general.name") \(."tiny.epochs") \(."tiny.labels")"' | tr -d ' ')" \
			'tiny12["cat","dog"]'
	done
	fails "there is no tensor 'x'" ./read out x
	fails "absent/out: .*No such" ./write gguf absent/out
}

@test "the examples are C++ too" {
	needs "$(cxx)"
	COMPILER="$(cxx) -std=c++11 -x c++" build "$EXAMPLES/write.c" write
	COMPILER="$(cxx) -std=c++11 -x c++" build "$EXAMPLES/fit.c" fit
	./write pt out.pt
	equal "$(./fit out.pt)" $'missing: temperature (nearest: none)\n-4 0.25 1'
}

@test "fit.c loads what fits, and tells of the rest" {
	build "$EXAMPLES/write.c" write
	build "$EXAMPLES/fit.c" fit
	./write gguf out.gguf
	ck-rename --sub bias=b out.gguf -o renamed.cks
	equal "$(./fit renamed.cks)" $'missing: fc.bias (nearest: fc.b)\nmissing: temperature (nearest: none)\n-4 0 1'
	ck-shape --transpose fc.weight out.gguf -o turned.cks
	fails "'fc.weight' is \[3, 2\], but \[2, 3\] is wanted" ./fit turned.cks
}

@test "the program in library.md runs" {
	awk '/^```$/ { inside = 0 } inside; /^```c$/ { inside = 1 }' "$ROOT/docs/library.md" >first.c
	build first.c first
	cp "$FIXTURES/core/model.pt" .
	equal "$(./first)" "$(ck-select --only model.embed.weight model.pt | ck-cast f32 | ck-dump --raw | od -An -tf4 -j1280 -N4 | xargs printf %.4f)"
}

@test "opencl.c runs a kernel on mapped weights, and saves them" {
	pkg-config --exists OpenCL || skip "the OpenCL headers and loader are not installed"
	build "$EXAMPLES/opencl.c" opencl OpenCL
	build "$EXAMPLES/write.c" write
	./write gguf in.gguf
	# PoCL keeps its compiler's memory to the end.
	POCL_CACHE_DIR=$PWD/cache ASAN_OPTIONS=detect_leaks=0 run ./opencl in.gguf fc.weight out.safetensors
	[ "$status" != 77 ] || skip "there is no OpenCL device; PoCL would do"
	equal "$status" 0
	equal "$(ck-dump --raw out.safetensors | od -An -tf4 | xargs -n1 | sort -g | xargs)" "-8 -1 0.25 1 2 4 6 12"
	equal "$(ck-select --only fc.weight out.safetensors | ck-dump --raw | od -An -tf4 | xargs)" "2 4 6 -8 1 12"
}

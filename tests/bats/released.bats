#!/usr/bin/env bats
# What was written against release e95b2fa, or stored with it, still gives what it gave.
load helpers

RELEASED=$FIXTURES/released

@test "its command lines and make targets give the same status and output" {
	"$RELEASED/replay" "$ROOT/ck.mk" | diff "$RELEASED/expected.txt" -
}

@test "its flags are all still there" {
	while read -r program; do
		"$program" --help | grep -oE -- '--?[a-z][a-z-]*' | sed "s/^/$program /"
	done < <(cut -d' ' -f1 "$RELEASED/flags.txt" | uniq) >flags
	equal "$(grep -vxFf flags "$RELEASED/flags.txt")" ""
}

@test "its streams open whole: scaled FP8 with checksums, and parts" {
	ck-check -q "$RELEASED/scaled.cks"
	equal "$(ck-cast -q f32 "$RELEASED/scaled.cks" | digest)" "$(ck-cast -q f32 "$FIXTURES/cast/fp8" | digest)"
	equal "$(digest "$RELEASED"/part{1,2}.cks)" "$(ck-cast -q q8_0 "$FIXTURES/core/model.pt" | digest)"
}

@test "its C examples, compiled against its own headers, run on this library" {
	git -C "$ROOT" archive e95b2fa include docs/examples >release.tar || skip "this copy has no git history"
	tar -xf release.tar
	for example in write read fit; do
		${CK_CC:-cc} ${CK_SANITIZE:+"-fsanitize=$CK_SANITIZE"} -Iinclude "docs/examples/$example.c" -o $example \
			"$CK_BUILD/lib/libck.so" -Wl,-rpath,"$CK_BUILD/lib"
	done
	./write gguf out.gguf
	equal "$(./read out.gguf | sort)" $'fc.bias: f32, 2 values\nfc.weight: f16, 6 values'
	equal "$(./read out.gguf fc.weight)" $'1 2 3\n-4 0.5 6'
	equal "$(./fit out.gguf)" $'missing: temperature (nearest: none)\n-4 0.25 1'
}

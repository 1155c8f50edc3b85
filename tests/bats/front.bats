#!/usr/bin/env bats
# ck, the front command.
load helpers

MODEL=$FIXTURES/core/model.pt

# impostor PATH: a program that prints its arguments, and exits 7.
impostor() {
	mkdir -p "${1%/*}"
	printf '#!/bin/sh\nprintf "<%%s>" "$@"\nexit 7\n' >"$1"
	chmod +x "$1"
}

@test "alone, ck lists every program once, by purpose, with its own summary" {
	ck >overview
	for program in $(basename -s .c "$ROOT"/bin/ck-*.c); do
		equal "$(sed -n "s/^  ${program#ck-}  *//p" overview)" "$("$program" --describe | sed -n 's/^summary.//p')"
	done
	sed -n '/^Look/,/^$/p' overview | grep -q '^  diff '
	ck --help | cmp - overview
	ck help | cmp - overview
	equal "$(ck --version)" "$(ck-list --version | sed 's/-list//')"
	fails 'cannot write' sh -c 'ck >/dev/full'
}

@test "ck NAME is ck-NAME, and ck help NAME its help" {
	equal "$(ck extract "$MODEL" | ck list)" "$(ck-list "$MODEL")"
	equal "$(ck help pack-gguf)" "$(ck-pack-gguf --help)"
	fails '^ck-list: absent' ck list absent
}

@test "the program beside ck comes first, also through a link; then any on the PATH" {
	impostor other/ck-list
	impostor other/ck-mine
	ln -s "$CK_BUILD/bin/ck" other/ck
	equal "$(PATH=$PWD/other ck list "$MODEL")" "$(ck-list "$MODEL")"
	PATH=$PWD/other:$PATH run -7 ck mine 'a b' '' --help
	equal "$output" '<a b><><--help>'
}

@test "a near miss is suggested" {
	exits 2 "'lsit'; did you mean 'list'\?$" ck lsit
	exits 2 "did you mean 'quantize'\?$" ck help quantise
	exits 2 "'pack-fdl' or 'pack-gguf' or" ck pack
	exits 2 "'zebra'; ck alone lists" ck zebra
	exits 2 "''; ck alone lists" ck ''
	exits 2 'a\\x1b' ck $'a\e[2J'
}

@test "a path, or a helper of the library, is no program" {
	impostor ck-a/b
	exits 2 'no program' ck a/b
	exits 2 'no program' ck read-hdf5
}

#!/usr/bin/env bats
# What all programs share.
load helpers

MODEL=$FIXTURES/core/model.pt

programs() {
	basename -s .c "$ROOT"/bin/ck-*.c
}

# on_terminal LINE: what the line shows there, then its status.
on_terminal() {
	script -qec "$1; echo \$?" /dev/null | tr -d '\r'
}

@test "every program has help with an example, and a version" {
	version=$(sed -n 's/^VERSION := //p' "$ROOT/Makefile")
	for program in $(programs); do
		"$program" --help >help
		sed -n '/^Example/,$p' help | grep -q -- "$program"
		grep -q -- '--output' help
		equal "$("$program" --version)" "$program $version"
	done
}

@test "help explains a program's own options first, and only names the rarer shared ones" {
	ck-rename --help >help
	sed -n '/^Options:/,/^Shared options:/p' help | grep -q -- '--strip PREFIX '
	ck-extract --help | sed -n '/^Shared options:/,/^Example/p' >shared
	for option in $(ck-extract --describe | awk '$1 == "option" { print $2 }'); do
		grep -qw -- "--$option" shared
	done
	run -1 grep ONNX shared
}

@test "every program exits 2 on an unknown option" {
	for program in $(programs); do
		exits 2 "^$program: unknown option --bogus" "$program" --bogus
	done
}

@test "malformed options are usage errors" {
	exits 2 'needs' ck-extract "$MODEL" -o
	exits 2 'twice|once' ck-extract -o a -o b "$MODEL"
	exits 2 "'many'" ck-cast -j many f32 "$MODEL"
	exits 2 '3/2' ck-extract --part 3/2 "$MODEL"
	exits 2 'needs -o' ck-pack-gguf --split 1M "$MODEL"
}

@test "options go anywhere, in any usual spelling" {
	ck-cast -j 1 --output a.cks f32 "$MODEL"
	ck-cast f32 "$MODEL" -j1 --output=b.cks
	cp "$MODEL" ./-model
	ck-cast -qo c.cks -- f32 -model
	cmp a.cks b.cks
	cmp a.cks c.cks
}

@test "input comes from a name, a redirection, a pipe or a FIFO" {
	want=$(cat "$FIXTURES/core/stored.sha256")
	equal "$(digest "$MODEL")" "$want"
	equal "$(digest <"$MODEL")" "$want"
	equal "$(digest - < <(cat "$MODEL"))" "$want"
	equal "$(digest <(ck-extract "$MODEL"))" "$want"
}

@test "input that is missing, empty or no checkpoint is named" {
	fails '^ck-list: absent: No such file' ck-list absent
	touch blank
	fails '^ck-list: blank: .*empty' ck-list blank
	fails 'standard input: is empty' ck-list </dev/null
	fails 'standard input' sh -c 'ck-list <&-'
	fails '/dev/zero: is a device' ck-list /dev/zero
}

@test "output that cannot be made is named" {
	fails 'absent/out: .*No such file' ck-extract "$MODEL" -o absent/out
	mkdir folder
	fails 'folder: .*directory' ck-extract "$MODEL" -o folder
}

@test "no binary goes to a terminal, and none is waited for" {
	[[ $(on_terminal "ck-extract '$MODEL'") == *"will not write binary"*$'\n2' ]]
	[[ $(on_terminal "ck-list") == *"no input"*$'\n2' ]]
}

@test "a name from a file cannot drive the terminal through a message" {
	ck-rename --sub $'^model.embed.*=a\e[2J\nb' "$MODEL" -o odd.cks
	fails 'a\\(x1b|e|033)\[2J\\(n|x0a)b' ck-list odd.cks odd.cks
}

@test "-q silences notes" {
	[[ $(ck-cast q8_0 "$MODEL" 2>&1 >/dev/null) == "ck-cast: "*f32* ]]
	equal "$(ck-cast -q q8_0 "$MODEL" 2>&1 >/dev/null)" ""
}

@test "an unknown CK_ISA is an error" {
	CK_ISA=mmx fails 'CK_ISA' ck-cast f32 "$MODEL"
}

#!/usr/bin/env bats
# Progress and Ctrl-C, on a real terminal.
load helpers
load builds

export LARGE=$BATS_FILE_TMPDIR/large.safetensors
ERASE=$'\r\e[K'

setup_file() {
	large_model "$LARGE" 4
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	needs script
	mkdir out
}

# slow [ARG...]: a pipeline that stalls for longer than progress takes to appear.
slow() {
	ck-extract "$LARGE" | { head -c 6000000 && sleep 0.8 && cat; } | ck-rename --strip model. | ck-cast -q q8_0 |
		ck-pack-gguf "$@"
}
export -f slow

# on_terminal COMMAND: what the terminal is sent. Standard input is typed.
on_terminal() {
	SHELL=$BASH TERM=${KIND:-xterm} env --default-signal=INT script -qec "$1" /dev/null
}

@test "long work shows one line for the pipeline, and erases it" {
	screen=$(on_terminal 'slow -o out/a.gguf')
	[[ $screen == "$ERASE"*"$ERASE" && $screen != *$'\n'* ]]
	line='ck-pack-gguf: [0-9.]+ [kKM]B of 6.7 MB, [0-9.]+ [kKM]B/s, [0-9]+:[0-9]{2} left for out/a.gguf'
	equal "$(grep -vxE "$line|" <<<"${screen//"$ERASE"/$'\n'}")" ""
}

@test "if the pipeline ends in another program, one of the stages before shows it" {
	screen=$(on_terminal "ck-extract '$LARGE' | ck-cast -j1 f32 | { head -c 3000000 && sleep 0.8 && cat; } >out/a")
	equal "$(grep -o '^ck-[a-z]*' <<<"${screen//"$ERASE"/$'\n'}" | sort -u | wc -l)" 1
}

@test "the line fits a narrow terminal" {
	screen=$(on_terminal 'stty cols 30; slow -o out/a.gguf')
	equal "$(wc -L <<<"${screen//"$ERASE"/$'\n'}")" 29
}

@test "of two pipelines at once, one has the line" {
	hold() {
		ck-extract "$LARGE" | {
			head -c 6000000 && sleep 0.7 && head -c 6000000 && : >shown && await test -e out/b && cat
		} | ck-pack-gguf -o out/a
	}
	export -f hold await
	screen=$(on_terminal 'hold & await test -e shown; slow -o out/b; wait')
	[[ $screen == *'for out/a'* && $screen != *'for out/b'* ]]
}

@test "otherwise nothing is shown" {
	on_terminal 'slow -q -o out/a' >quiet &
	on_terminal 'slow -o out/b 2>errors' >redirected &
	KIND=dumb on_terminal 'slow -o out/c' >plain &
	on_terminal "ck-extract '$LARGE' | ck-dump | { sleep 0.8 && head -c 3000000; } >out/text; mv out/text out/e" >paged &
	on_terminal "ck-pack-gguf '$FIXTURES/core/model.pt' -o out/d" >brief
	await test -e out/a -a -e out/b -a -e out/c -a -e out/e
	equal "$(cat quiet redirected errors plain paged brief)" ""
}

@test "Ctrl-C leaves no temporary file, and the old output" {
	echo old >out/a.gguf
	stalled() {
		ck-extract "$LARGE" | { head -c 9000000 && : >stalled && exec sleep 30; } | ck-cast -q q8_0 |
			ck-pack-gguf -q -o out/a.gguf
	}
	export -f stalled
	has_temporary() { compgen -G 'out/.ck-*' >temporary; }
	only_old() { [ "$(ls -A out) $(cat out/a.gguf)" = "a.gguf old" ]; }
	for unnamed in 1 0; do
		rm -f stalled
		status=0
		{ await test -e stalled && { ((unnamed)) || await has_temporary; } && printf '\003'; } |
			CK_UNNAMED_FILES=$unnamed on_terminal stalled >screen || status=$?
		equal "$status" 130
		await only_old
	done
	[ -s temporary ]
}

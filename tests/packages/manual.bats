#!/usr/bin/env bats
# Man pages, and completions in the real shells.
load ../bats/helpers
load ../bats/builds

SHARE=$CK_BUILD/share

programs() {
	basename -s .c "$ROOT"/bin/ck-*.c
}

# page FILE: as plain text, on one line.
page() {
	mandoc -Tascii -Owidth=1000 "$SHARE/man/$1" | sed 's/.\x08//g' | tr -s ' \n' '  '
}

@test "every program has a page that says what its help does, and ck(7) lists it" {
	needs mandoc
	equal "$(mandoc -Tlint -Wwarning "$SHARE"/man/*/* 2>&1)" ""
	overview=$(page man7/ck.7)
	for program in $(programs); do
		[[ $overview == *" $program(1) "* ]]
		text=$(page "man1/$program.1")
		while read -r line; do
			[[ $text == *"$line"* ]] || equal "$text" "$line"
		done < <($program --help | tail -n +4 | sed '/^Also, /,/^$/d' | grep -vxE '(O|Shared o)ptions:|Example:' | tr -s ' ')
	done
}

@test "the page of the stream has every word of its specification" {
	needs mandoc
	words() { tr -cs 'a-zA-Z0-9_' '\n' | tr '[:upper:]' '[:lower:]' | sort -u; }
	equal "$(comm -23 <(sed -E 's/\]\([^)]*\)//g; s/^```.*//' "$ROOT/docs/stream.md" | words) <(page man5/ck-stream.5 | words))" ""
}

terminal() {
	tmux -S "$BATS_TEST_TMPDIR/socket" -f /dev/null "$@"
}

teardown() {
	[ ! -S "$BATS_TEST_TMPDIR/socket" ] || terminal kill-server
}

# completes LINE WANT: the | in LINE is where Tab is pressed. WANT is the arguments that result, each in <>.
completes() {
	local before=${1%%|*} after=${1#*|} i keys=()
	for ((i = 0; i < ${#after}; i++)); do keys+=(C-b); done
	rm -f got
	terminal send-keys -l "$before$after" \; send-keys "${keys[@]}" Tab C-a './record ' Enter
	await test -e got || terminal capture-pane -p
	equal "$(cat got)" "$2"
}

# try_shell COMMAND...
try_shell() {
	needs tmux
	# shellcheck disable=SC2016
	local names=('blk.0.weight' 'h1$(touch ran)' 'h2`touch ran`' "h3'; touch ran; '" 'h4 (touch ran) !! {a,b} ~ #' 'h5:x=y')
	local header='' name
	for name in "${names[@]}" 'g1[0]*' 'g2\u001b[31m' 'g3\"' '!g4'; do
		header+=",\"$name\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]}"
	done
	printf '\x00\x04\x00\x00\x00\x00\x00\x00%-1024s' "{${header:1}}" >'my model.st'
	cp "$FIXTURES/core/model.pt" other.pt
	printf '#!/bin/sh\nshift\nprintf "<%%s>" "$@" >getting && mv getting got\n' >record
	chmod +x record
	unset TMUX XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME
	HOME=$PWD terminal new-session -d -x 200 "$@"
	terminal send-keys './record ready' Enter
	await test -e got

	completes 'ck pack-gg|' '<pack-gguf>'
	completes 'ck help conv|' '<help><convert>'
	completes 'ck  cast -j 2 mxfp4_m|' '<cast><-j><2><mxfp4_moe>'
	completes 'ck convert my|' '<convert><my model.st>'
	completes 'ck convert other.pt f16 mxfp4_m|' '<convert><other.pt><f16><mxfp4_moe>'
	completes 'ck select my\ model.st --only=bl|' '<select><my model.st><--only=blk.0.weight>'
	completes 'ck-cast --imat|' '<--imatrix>'
	completes 'ck-cast -j 2 mxfp4_m|' '<-j><2><mxfp4_moe>'
	completes 'ck-cast bf16 my|' '<bf16><my model.st>'
	completes 'ck-list --untyped f8_e4|' '<--untyped><f8_e4m3>'
	completes 'ck-list --untyped=f8_e5|' '<--untyped=f8_e5m2>'
	completes 'ck-list -o oth|' '<-o><other.pt>'
	completes 'ck-meta --set-file key=oth|' '<--set-file><key=other.pt>'
	completes 'ck-cast --rule a.b=iq4_x|' '<--rule><a.b=iq4_xs>'
	completes 'ck-cast f16 my\ model.st -o other.pt --rule bl|' '<f16><my model.st><-o><other.pt><--rule><blk.0.weight>'
	# fish 3 shows a completion nothing that follows the cursor.
	[ "$1" = fish ] || completes 'ck-select --only=bl| "my model.st"' '<--only=blk.0.weight><my model.st>'
	completes 'ck-select ~/my\ model.st --only bl|' "<$PWD/my model.st><--only><blk.0.weight>"
	completes 'ck-rename --key model other.pt --strip emb|' '<--key><model><other.pt><--strip><embed.weight>'
	for name in "${names[@]:1}"; do
		completes "ck-select 'my model.st' --only ${name:0:2}|" "<my model.st><--only><$name>"
	done
	completes "ck-select 'my model.st' --only h5:|" '<my model.st><--only><h5:x=y>'
	completes "ck-select 'my model.st' --only 'h3|" "<my model.st><--only><${names[3]}>"
	completes "ck-select 'my model.st' --only \"h1|" "<my model.st><--only><${names[1]}>"
	completes "ck-select 'my model.st' --only g1|" '<my model.st><--only><g1\[0\]\*>'
	completes "ck-rename 'my model.st' --strip g1|" '<my model.st><--strip><g1[0]*>'
	completes "ck-rename 'my model.st' --strip g2|" '<my model.st><--strip><g2\x1b[31m>'
	completes "ck-rename 'my model.st' --strip g3|" '<my model.st><--strip><g3">'
	[ "$1" != bash ] || completes "ck-rename 'my model.st' --strip \"!|" '<my model.st><--strip><!g4>'
	[ ! -e ran ]
}

@test "bash completes options, types, recipes, files and tensor names" {
	echo "for file in '$SHARE'/bash-completion/completions/*; do . \"\$file\"; done" >bashrc
	try_shell bash --rcfile bashrc
}

@test "so does zsh" {
	needs zsh
	echo "bindkey -e; fpath=('$SHARE/zsh/site-functions' \$fpath); autoload compinit; compinit -uD" >.zshrc
	ZDOTDIR=$PWD try_shell zsh -d
}

@test "so does fish" {
	needs fish
	mkdir -p .local/share/fish/generated_completions # or fish would start to read every man page
	try_shell fish -C "set -p fish_complete_path '$SHARE/fish/vendor_completions.d'"
}

@test "every program's options are offered" {
	needs fish
	for program in $(programs); do
		$program --describe | sed -nE "s/^option.([a-z0-9-]+).*/$program --\1/p"
	done | sort >wanted
	# shellcheck disable=SC2016
	HOME=$PWD fish -Nc 'for file in $argv; source $file; set name (basename $file .fish)
		complete -C "$name --" | string replace -r "([^\t]*).*" "$name \$1"; end' "$SHARE"/fish/vendor_completions.d/ck-* | sort | diff - wanted
}

#!/usr/bin/env bats
# ck-rename and ck-select.
load helpers

MODEL=$FIXTURES/core/model.pt

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	ck-select --only '*embed*' --only '*.1.*' "$MODEL" | ck-rename --strip model. --sub '\.weight$=' -o in.cks
}

renamed() {
	ck-rename "$@" in.cks | names
}

# mapped TEXT: the names after renaming by a map with that text, which takes printf's escapes.
mapped() {
	printf '%b' "$1" >map
	renamed --map map
}

@test "rules apply in the order given" {
	equal "$(renamed --strip layers. --prefix x.)" "x.embed x.1.norm x.1.mlp"
	equal "$(renamed --prefix x. --strip x.layers.)" "x.embed 1.norm 1.mlp"
}

@test "renaming leaves the bytes alone" {
	equal "$(ck-rename --strip model. "$MODEL" | digest)" "$(cat "$FIXTURES/core/stored.sha256")"
}

@test "--sub replaces as sed does" {
	for rule in '[aeiou]=_' '([a-z]+)\.([0-9])=\2-\1' 'm*=-' '^=top.' '$=.end' '^.=' '(x)|e=[\1]'; do
		equal "$(renamed --sub "$rule")" "$(ck-list in.cks | cut -f1 | sed -E "s=$rule=g" | paste -sd' ')"
	done
	equal "$(renamed --sub '\.(\d+)\.=[\1]=')" "embed layers[1]=norm layers[1]=mlp"
}

@test "Python's forms give Python's names, or are refused" {
	ck-rename --sub '^embed$=model.layers.10.q_proj-a' in.cks | ck-select --only 'model*' -o one.cks
	while read -r rule wanted; do
		equal "$(ck-rename --sub "$rule" one.cks | names)" "$wanted"
	done <<-'END'
		layers\.(\d+)=blk\g<1>0 model.blk100.q_proj-a
		[\w.]+_proj=X X-a
		[\w]+=X X.X.X.X-X
		[a\-c]=X model.lXyers.10.q_projXX
		[^\d\]]+=X X10X
		[[:digit:]\.]+=_ model_layers_q_proj-a
		\D+\Z= model.layers.10
		\b\w=X Xodel.Xayers.X0.X_proj-X
	END
	# shellcheck disable=SC2016
	for rule in '^.*?\.=' 'l.+?s=' 'a{1,2}?=' 'l*+=' '(?:q)=' '(?i)Q=' '\x41=' '[\W]=' '(q)=$1' '(q)=\g<n>' '(q)=\U\1'; do
		exits 2 'not POSIX|only groups' ck-rename --sub "$rule" one.cks
	done
}

@test "a malformed rule is a usage error" {
	exits 2 'give --strip' ck-rename in.cks
	exits 2 'not REGEX=TEXT' ck-rename --sub embed in.cks
	exits 2 "'\(a'" ck-rename --sub '(a=b' in.cks
	exits 2 'group \\2' ck-rename --sub '(a)=\2' in.cks
}

@test "a rule that matches nothing, or makes names collide or vanish, is an error" {
	fails "starts with 'nope'" ck-rename --strip nope in.cks
	fails "matches 'nope=x'" ck-rename --sub nope=x in.cks
	fails "'layers.1.x'" ck-rename --sub '(norm|mlp)=x' in.cks
	fails "leaves nothing of the name 'embed'" ck-rename --strip embed in.cks
}

@test "a map reads alike however it was saved" {
	want="tok layers.1.norm ffn"
	equal "$(mapped 'embed\ttok\nlayers.1.mlp\tffn\n')" "$want"
	equal "$(mapped '# names\n\n  embed   tok  # first, of two\nlayers.1.mlp ffn')" "$want"
	equal "$(mapped '\xef\xbb\xbf"embed","tok",,\r\n,,,\r\nlayers.1.mlp, ffn\r\n')" "$want"
	equal "$(mapped 'Old name;New name\rembed;tok\rlayers.1.mlp;ffn\r')" "$want"
	equal "$(mapped '{"embed": "tok",\n "layers.1.mlp": "ffn"}')" "$want"
	printf 'embed\ttok\r\nlayers.1.mlp\tffn\r\n' | iconv -t UTF-16 >map
	equal "$(renamed --map map)" "$want"
}

@test "a map can swap names" {
	equal "$(mapped 'layers.1.norm layers.1.mlp\nlayers.1.mlp layers.1.norm')" "embed layers.1.mlp layers.1.norm"
}

@test "a faulty map is named, with the line" {
	refused() {
		printf '%b' "$2" >map
		fails "map: $1" ck-rename --map map in.cks
	}
	refused 'line 2: has 3 names' 'embed a\nx y z'
	refused 'line 1: a quote is not closed' '"embed,a'
	refused "line 2: 'embed' is mapped twice" 'embed a\nembed b'
	refused "no tensor is named 'absent'" 'embed a\nabsent b'
	refused 'holds no names' '# nothing\n'
	refused "the entry for 'embed' is not a name" '{"embed": 1}'
}

@test "a rename keeps an FP8 weight's scale" {
	ck-rename --sub '^fp8$=w' --sub '^factor$=other' "$FIXTURES/stream/v1.cks" | ck-cast -q f32 -o out.cks
	equal "$(ck-select --only w out.cks | digest)" "$(cat "$FIXTURES/stream/v1-scaled.sha256")"
}

@test "an FP8 weight whose scale was dropped is never cast" {
	ck-select --exclude factor "$FIXTURES/stream/v1.cks" -o lost.cks
	fails "'fp8'.*without its scale" ck-cast f32 lost.cks
}

@test "ck-select keeps the order, and exclusion wins" {
	equal "$(ck-select --only '*mlp' --only embed in.cks | names)" "embed layers.1.mlp"
	equal "$(ck-select --exclude '*norm' --only 'layers.[0-9].*' in.cks | names)" "layers.1.mlp"
	fails "no tensor name matches 'mlp'" ck-select --only mlp in.cks
	exits 2 'give --only' ck-select in.cks
}

@test "ck-select takes the right bytes from a pipe and from a file" {
	large_model large 1
	want=$(tail -c +$((521 + (1 << 20))) large | head -c $((1 << 20)) | sha256sum | cut -d' ' -f1)
	equal "$(ck-select --only '*w1' large | digest)" "$want"
	equal "$(ck-extract large | ck-select --only '*w1' | digest)" "$want"
}

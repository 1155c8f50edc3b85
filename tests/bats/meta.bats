#!/usr/bin/env bats
load helpers

EDIT=$FIXTURES/edit
BEFORE=$EDIT/before.gguf

# value KEY [FILE]
value() {
	ck-list --json "${@:2}" | jq -c --arg key "$1" '.metadata[$key]'
}

@test "an edited GGUF is the file that the gguf package writes with those values" {
	edits=(--set llama.context_length=8192 --set llama.rope.freq_base=.5 --set tokenizer.ggml.add_bos_token=False
		--set 'tokenizer.ggml.tokens=["é", "a\nb"]' --set-file "tokenizer.chat_template=$EDIT/chat.jinja"
		--delete 'general.[fn]*' --set small:i8=-128 --set large:U64=18446744073709551615 --set a:b:f64=0.1
		--set 'types:i32[]=[1, -2]' --set text=x=1)
	cp "$BEFORE" model.gguf
	ck-meta "${edits[@]}" model.gguf | ck-pack-gguf -o model.gguf
	cmp model.gguf "$EDIT/after.gguf"
	ck-extract "$BEFORE" | ck-meta "${edits[@]}" | ck-pack-gguf | cmp - "$EDIT/after.gguf"
}

@test "edits apply in order, and a type that is given wins" {
	equal "$(ck-meta --set a:u8=1 --set a=2 "$BEFORE" | value a)" 2
	equal "$(ck-meta --set a:u8=1 --delete a --set a=b "$BEFORE" | value a)" '"b"'
	equal "$(ck-meta --set llama.context_length:string=1 "$BEFORE" | value llama.context_length)" '"1"'
	equal "$(ck-meta --set 'a:bool[]=[]' --set 'a=[true]' "$BEFORE" | value a)" '[true]'
	equal "$(ck-meta --set general.name= "$BEFORE" | value general.name)" '""'
}

@test "a new key is a string, with a note where a number may have been meant" {
	exits 0 "new key 'n' is a string" ck-meta --set n=4 "$BEFORE" -o out.cks
	equal "$(value n out.cks)" '"4"'
	equal "$(ck-meta --set n=4 "$FIXTURES/core/model.pt" 2>&1 >/dev/null)" ""
}

@test "a value that its type cannot hold is an error" {
	for edit in a:u8=256 a:i8=128 a:i8=-129 a:u32=-1 a:u64=18446744073709551616 a:i64=9223372036854775808 a:u32=1.5 a:u32= \
		a:u32=1,000 a:f32=1e39 a:f32=1e-50 a:f32=0,5 a:bool=2 llama.context_length=8k; do
		fails "key '(a|llama.*)': '.*' is not a value that [a-z0-9]+ can hold" ck-meta --set "$edit" "$BEFORE" -o out.cks
	done
	fails "item 1 is not a value that string" ck-meta --set 'tokenizer.ggml.tokens=["a", 1]' "$BEFORE"
	fails "written in JSON" ck-meta --set tokenizer.ggml.tokens=a,b "$BEFORE"
	fails "not UTF-8" ck-meta --set $'a=\xff' "$BEFORE"
	fails "no metadata key matches 'x\*'" ck-meta --delete 'x*' "$BEFORE"
	[ ! -e out.cks ]
}

@test "a malformed edit is a usage error" {
	exits 2 "give --set" ck-meta "$BEFORE"
	exits 2 "has no =" ck-meta --set a "$BEFORE"
	exits 2 "has no key" ck-meta --set :u8=1 "$BEFORE"
	exits 2 "'u33' is not a type" ck-meta --set a:u33=1 "$BEFORE"
	exits 2 "not standard input" ck-meta --from - "$BEFORE"
}

@test "a file reads the same as Windows saves it" {
	sed 's/$/\r/' "$EDIT/chat.jinja" >crlf
	printf '\xef\xbb\xbf' | cat - crlf >marked
	iconv -f UTF-8 -t UTF-16 crlf >wide
	for file in crlf marked wide; do
		equal "$(ck-meta --set-file t=$file "$BEFORE" | value t)" "$(value tokenizer.chat_template "$EDIT/after.gguf")"
	done
	printf 'True\r\n' >flag
	printf ' .5\n' >half
	printf '[1,\r\n 2]\r\n' >list
	ck-meta --set-file a:bool=flag --set-file b:f32=half --set-file 'c:u8[]=list' "$BEFORE" -o out.cks
	equal "$(ck-list --json out.cks | jq -c '.metadata | [.a, .b, .c]')" '[true,0.5,[1,2]]'
	printf 'caf\xe9' >latin
	fails "latin: key 't': .*not UTF-8" ck-meta --set-file t=latin "$BEFORE"
	fails "/dev/null: is empty" ck-meta --set-file t=/dev/null "$BEFORE"
	fails "absent: .*No such file" ck-meta --set-file t=absent "$BEFORE"
}

@test "--from copies keys, but no tensors and not the other file's type" {
	ck-meta --set general.name=mine --set own=x --from "$BEFORE" "$FIXTURES/core/model.pt" -o out.cks
	equal "$(ck-list --json out.cks | jq -cS '.metadata')" \
		"$(ck-list --json "$BEFORE" | jq -cS '.metadata | del(."general.file_type") | .own = "x"')"
	equal "$(digest out.cks)" "$(cat "$FIXTURES/core/stored.sha256")"
	fails "model.pt: has no metadata" ck-meta --from "$FIXTURES/core/model.pt" "$BEFORE"
}

@test "--deps lists the files that were read" {
	cp "$EDIT/chat.jinja" "$EDIT/after.gguf" "$BEFORE" .
	ck-meta --from after.gguf --set-file t=chat.jinja before.gguf --deps out.d -o out
	for file in chat.jinja after.gguf before.gguf; do
		grep -qF $file out.d
	done
}

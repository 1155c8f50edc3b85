#!/usr/bin/env bats
load helpers

ARRAYS=$FIXTURES/edit/arrays.npz
MODEL=$FIXTURES/core/model.pt

@test "every rule gives NumPy's tensors, from a file and from a pipe" {
	count=0
	while IFS=$'\t' read -r line results listing sum; do
		echo "$line"
		read -ra rules <<<"$line"
		read -ra only <<<"--only ${results//,/ --only }"
		ck-shape "${rules[@]}" "$ARRAYS" -o file.cks
		ck-extract "$ARRAYS" | ck-shape -j3 "${rules[@]}" | cmp - file.cks
		ck-select "${only[@]}" file.cks -o results.cks
		equal "$(ck-list results.cks | cut -f1-3 | tr '\t' ' ' | paste -sd';')" "$listing"
		equal "$(digest results.cks)" "$sum"
		count=$((count + 1))
	done <"$FIXTURES/edit/shapes.tsv"
	equal "$count" 15
}

@test "results take the place of their first input, and the rest is untouched" {
	ck-shape --split '*.0.mlp.*=*.{up,down}.*' --stack '*.#.norm.*=*.norms.*' "$MODEL" -o out.cks
	equal "$(names out.cks | sed 's/model\.//g; s/\.weight//g')" "embed layers.norms layers.up layers.down layers.1.mlp"
	equal "$(ck-select --only '*.1.mlp*' out.cks | digest)" "$(ck-select --only '*.1.mlp*' "$MODEL" | digest)"
}

@test "tensors of many pieces come back from a round trip through pipes" {
	large_model large.safetensors 1
	ck-select --exclude model.v large.safetensors | ck-shape --reshape '*=-1,4' -o in.cks
	ck-shape -j3 --transpose '*' --split '*=*.{a,b:3x}' --unstack '*.b=*.b#' in.cks |
		ck-shape -j3 --stack '*.b#=*.b@1' --transpose '*.a' --concat '*.{a,b}=*@1' | cmp - in.cks
}

@test "block types move in whole blocks" {
	ck-cast -q q8_0 "$MODEL" -o q8.cks
	rules=(--split '*.mlp.*=*.{a,b}.*@1' --stack '*.#.a.*=*.a.*' --permute '*s.a.*=1,0,2' --reshape '*embed*=-1,32')
	equal "$(ck-shape "${rules[@]}" q8.cks | ck-cast f32 | digest)" "$(ck-cast f32 q8.cks | ck-shape "${rules[@]}" | digest)"
	rules=(--reshape '*embed*=-1,384' --split '*embed*=*{a,b,c,d,e,f,g,h,i,j,k,l}*@1')
	equal "$(ck-shape "${rules[@]}" q8.cks | ck-cast f32 | digest)" "$(ck-cast f32 q8.cks | ck-shape "${rules[@]}" | digest)"
	fails "q8_0, whose last axis cannot move" ck-shape --transpose '*embed*' q8.cks
	fails "inside a q8_0 block" ck-shape --split '*embed*=*{a:16,b}*@1' q8.cks
	fails "rows of 16 are not whole" ck-shape --reshape '*embed*=-1,16' q8.cks
}

@test "an FP8 weight is never parted from its scale" {
	fp8=$FIXTURES/cast/fp8
	for rule in --transpose=a.weight --reshape=a.weight=-1 '--split=a.weight={x,y}' '--concat={a,b}.weight=w' '--stack={a,b}.weight=w'; do
		fails "tensor 'a.weight': is FP8 with a separate scale" ck-shape "$rule" "$fp8"
	done
	ck-shape --transpose a.weight_scale_inv "$fp8" -o edited.cks
	fails "'a.weight'.* without its scale" ck-cast f32 edited.cks
	equal "$(ck-shape --reshape a.input_scale=1 "$fp8" | ck-cast -q f32 | digest)" "$(ck-cast -q f32 "$fp8" | digest)"
}

@test "dry runs and parts" {
	rules=(--transpose '*embed*' --stack '*.#.*=*.*')
	ck-shape "${rules[@]}" "$MODEL" -o whole.cks
	ck-extract --dry-run "$MODEL" | ck-shape "${rules[@]}" | cmp - <(ck-extract --dry-run whole.cks)
	for part in 1 2; do
		ck-shape "${rules[@]}" --part $part/2 "$MODEL" -o late$part.cks
		ck-extract --part $part/2 "$MODEL" | ck-shape --transpose '*mlp*' -o early$part.cks
	done
	equal "$(digest late1.cks late2.cks)" "$(digest whole.cks)"
	equal "$(digest early1.cks early2.cks)" "$(ck-shape --transpose '*mlp*' "$MODEL" | digest)"
	ck-extract --part 2/3 "$MODEL" -o part.cks
	fails "from different parts" ck-shape "${rules[@]}" part.cks
}

@test "a gap, a missing part or a repeated one is refused" {
	ck-select --exclude experts.4.w "$ARRAYS" -o gap.cks
	fails "'w' needs a tensor 'experts.4.w'" ck-shape --stack 'experts.#.w=w' gap.cks
	ck-select --exclude experts.0.w "$ARRAYS" -o late.cks
	fails "needs a tensor 'experts.0.w'" ck-shape --concat '*.#.w=*' late.cks
	ck-rename --sub 'experts.10=experts.01' "$ARRAYS" -o twice.cks
	fails "'experts.1.w' and 'experts.01.w' would both be part 1" ck-shape --stack '*.#.w=*' twice.cks
	ck-select --exclude '*1.norm*' "$MODEL" -o short.cks
	fails "needs a tensor 'model.layers.1.norm.weight'" ck-shape --concat '*.{0,1}.*=*.*' short.cks
	exits 0 "mlp.weight' has 2 parts, but .*norm.weight' has 1" ck-shape --stack '*.#.*=*.*' short.cks
}

@test "a rule that does not fit is an error that names the tensor, and leaves no output" {
	while IFS='|' read -r option rule message; do
		fails "$message" ck-shape "$option" "$rule" "$ARRAYS" -o out.cks
	done <<-'END'
		--transpose|nothing*|no tensor name matches 'nothing\*'
		--transpose|qkv.{weight,wieght}|no tensor name matches 'qkv.wieght'
		--transpose|qkv.*|arrays.npz: tensor 'qkv.bias': has rank 1
		--permute|conv*=1,0|has rank 4, but .* orders 2 axes
		--permute|qkv.weight=0,-2|not an order of its 2 dimensions
		--reshape|qkv.weight=7,-1|60 elements, which give the -1
		--reshape|qkv.weight=7,7|cannot reshape \[12, 5\] to \[7, 7\]
		--reshape|empty=0,-1|give the -1
		--reshape|empty=0,4294967296,4294967296|too large
		--reshape|qkv.bias=@1|no axis 1
		--split|qkv.weight={a,b}@1|axis 1 has 5 entries
		--split|qkv.weight={a:2,b:2,c:2}|axis 0 has 12 entries
		--split|qkv.weight={a:12,b}|axis 0 has 12 entries
		--split|qkv.weight={a,a}|'a' occurs twice
		--split|step={a,b}|has rank 0
		--unstack|qkv.weight={a,b}|12 entries
		--unstack|empty=e#|0 entries
		--concat|qkv.{weight,bias}=w|cannot be joined on axis 0 to 'qkv.weight'
		--stack|experts.#.w=w@3|no axis 3
	END
	[ ! -e out.cks ]
}

@test "a malformed rule is a usage error" {
	exits 2 "give a rule" ck-shape "$ARRAYS"
	while IFS='|' read -r option rule message; do
		exits 2 "$message" ck-shape "$option" "$rule" "$ARRAYS"
	done <<-'END'
		--transpose|a=1,0|a pattern alone
		--transpose|a{b|not closed
		--transpose|{a,b}{c,d}|one \{list\}
		--permute|a|has no =
		--permute|a=1,,0|not a list
		--permute|a=1,0,|not a list
		--reshape|a=|nothing follows
		--reshape|a=-1,-1|but for one -1
		--split|a=b#|with a \{list\}
		--split|*a={b,c}|same number of \*
		--split|a={b:0x,c}|not a size
		--split|a={b,c}@x|not an axis
		--split|a={,c}|name is empty
		--concat|a*=b*|either a \{list\} or a #
		--concat|{a:1,b}=c|only the parts of a split
		--stack|a#=b#|whole takes no
		--stack|a#?=b?|new name takes no
		--stack|{a*,b}=c*|the same \* and #
		--stack|#.#=b|one #
	END
}

@test "patterns are globs, in which a backslash makes any character plain" {
	ck-rename --sub 'qkv.bias=a{1,2}@#\=*' "$ARRAYS" -o odd.cks
	equal "$(ck-shape --split 'a\{1,2\}@\#\=\*={x\:0,y\,\@}' odd.cks | ck-select --only '[xy]*' | names)" "x:0 y,@"
	equal "$(ck-shape --transpose 'e?perts.[!0-8].[[:alpha:]]' "$ARRAYS" | ck-list | grep -F '[3, 2]' | cut -f1)" experts.9.w
}

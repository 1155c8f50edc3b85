#!/usr/bin/env bats
# ck-plan, and the sizes of ck.mk.
load helpers

PLAN=$FIXTURES/plan
DENSE=$PLAN/dense.gguf
LOUD=(--imatrix "$PLAN/loud0.imatrix")

# packed PLAN ARG...: the file that the plan makes.
packed() {
	ck-cast -q --best --rule-file "$1" q4_k_m "${@:2}" | ck-pack-gguf -q
}

# total FIELD: a word of the last line of the plan on standard input. 3 is its bytes, and 11 its damage.
total() {
	awk -v field="$1" '/^# total/ { print field == 11 ? $NF : $field }'
}

# rules: the plan on standard input, on one line and without comments.
rules() {
	awk '!/^#/ { print $1 }' | paste -sd' '
}

# chosen: the distinct types of the plan on standard input.
chosen() {
	rules | tr ' ' '\n' | cut -d= -f2 | sort -u | paste -sd' '
}

# ratio_between LOW HIGH OVER UNDER: the damage in plan.txt of the weights that match one pattern, over another's.
ratio_between() {
	awk -v low="$1" -v high="$2" -v over="^$3.weight" -v under="^$4.weight" '
		$1 ~ over { a += $8 }
		$1 ~ under { b += $8 }
		END { print a / b; exit !(a > low * b && a < high * b) }' plan.txt
}

# wide_model: wide.gguf, with three matrices of 8 MiB.
wide_model() {
	large_model wide.safetensors 8
	ck-rename --sub 'model.w(.)=blk.\1.ffn_up.weight' wide.safetensors | ck-pack-gguf --arch llama -o wide.gguf
}

@test "the file has the plan's total, which is never over the size, and more bytes do less damage" {
	local before=1e9
	for size in 8500 9001 12000 16K; do
		ck-plan --size $size "${LOUD[@]}" "$DENSE" >plan.txt
		bytes=$(packed plan.txt "${LOUD[@]}" "$DENSE" | wc -c)
		equal "$(total 3 <plan.txt)" "$bytes"
		((bytes <= ${size/K/000} && bytes > ${size/K/000} * 9 / 10))
		awk "BEGIN { exit !($(total 11 <plan.txt) < $before) }"
		before=$(total 11 <plan.txt)
	done
	equal "$(ck-plan -q --size 1T "$DENSE" | chosen)" f16
}

@test "a size that cannot be reached gives the least possible, which can" {
	ck-meta --set general.alignment:u32=64 "$DENSE" >aligned.cks
	for model in "$DENSE" aligned.cks "$FIXTURES/cast/model.gguf"; do
		run -1 ck-plan --size 100 "$model"
		[[ $output =~ least\ possible\ is\ ([0-9]+)\ bytes.*or\ ([0-9.]+)\ bits ]]
		least=${BASH_REMATCH[1]} bits=${BASH_REMATCH[2]}
		fails "least possible" ck-plan --size $((least - 1)) "$model"
		ck-plan -q --bits "$bits" "$model" >/dev/null
		ck-plan -q --size "$least" "$model" >plan.txt
		equal "$(packed plan.txt "$model" | wc -c)" "$least"
	done
}

@test "--bits counts every tensor, and not the header" {
	ck-plan -q --bits 5.5 "$DENSE" >plan.txt
	packed plan.txt "$DENSE" >out.gguf
	ck-list --json out.gguf | jq -e '.tensors | (map(.bytes) | add) * 8 / (map(.shape | reduce .[] as $n (1; . * $n)) | add) |
		. <= 5.5 and . > 5.2'
}

@test "the bits go where the importances are" {
	for loud in 0 2; do
		ck-plan --imatrix "$PLAN/loud$loud.imatrix" --types q4_0,q8_0 --rule 'token*=q8_0' --rule '*down*=q8_0' \
			--size 16500 "$DENSE" >plan.txt
		equal "$(grep 'ffn_up.*=q8_0' plan.txt | rules)" "blk.$loud.ffn_up.weight=q8_0"
	done
}

@test "an expert counts by how often it is used" {
	for busy in 0 1; do
		ck-plan --imatrix "$PLAN/busy$busy.imatrix" --types q4_0,q8_0 --bits 6.6 "$PLAN/experts.gguf" >plan.txt
		equal "$(grep '=q8_0' plan.txt | rules)" "blk.$busy.ffn_up_exps.weight=q8_0"
	done
}

@test "a weight's error is what ck-diff finds" {
	ck-plan -q --types q4_0 --size 1G "$DENSE" >plan.txt
	packed plan.txt "$DENSE" >out.gguf
	want=$({ ck-diff --json "$DENSE" out.gguf || :; } | jq '.tensors[] | select(.name == "blk.0.ffn_up.weight").relative_rmse')
	awk -v want="$want" '/^blk.0.ffn_up/ { ratio = $6 / 100 / want } END { exit !(ratio > 0.99 && ratio < 1.01) }' plan.txt
}

@test "the head's error counts by the square of the final norm's gain" {
	ck-rename --sub output_norm=unknown_norm "$DENSE" >gainless.cks
	damage() { ck-plan -q --types q4_0 --size 1G "$1" | awk '/^token_embd/ { print $8 }'; }
	awk "BEGIN { ratio = $(damage "$DENSE") / $(damage gainless.cks); exit !(ratio > 3.95 && ratio < 4.05) }"
}

@test "loud queries make the keys count for more, unless those have a norm" {
	ck-plan --imatrix "$PLAN/attention.imatrix" --types q4_0 --size 1G "$PLAN/attention.gguf" >plan.txt
	ratio_between 20 200 blk.11.attn_k blk.10.attn_k
	ratio_between 0.8 2 blk.12.attn_k blk.10.attn_k
}

@test "queries, keys and values count in one weight as they do apart" {
	ck-plan --imatrix "$PLAN/attention.imatrix" --types q4_0 --size 1G "$PLAN/attention.gguf" >plan.txt
	ratio_between 0.98 1.02 blk.20.attn_qkv 'blk.10.attn_[qkv]'
	ratio_between 0.98 1.02 blk.21.attn_qkv 'blk.11.attn_[qkv]'
}

@test "without importances, values and the last layer count for more" {
	ck-plan -q --types q4_0 --size 1G "$PLAN/attention.gguf" >plan.txt
	ratio_between 3 10 blk.10.attn_v blk.10.attn_k
	ck-rename --sub blk.0=blk.4 --sub blk.1=blk.5 --sub blk.2=blk.8 "$DENSE" | ck-plan -q --types q4_0 --size 1G >plan.txt
	ratio_between 0.99 1.01 blk.5.ffn_down blk.4.ffn_down
	ratio_between 10 20 blk.8.ffn_down blk.4.ffn_down
}

@test "--best quantizes the head with the plan's importances, and nothing else does" {
	ck-plan -q --types q4_0 --size 1G "$DENSE" >plan.txt
	equal "$(grep '^#head-importance ' plan.txt | cut -d' ' -f2- | xargs -n1 | uniq -c | xargs)" "256 4"
	grep -v '^#head' plan.txt >bare.txt
	{ cat bare.txt && echo "#head-importance $(seq -s' ' 256)"; } >skewed.txt
	part() { ck-cast -q "${@:3}" --rule-file "$1" q4_k_m "$DENSE" | ck-select --only "$2" | digest; }
	[ "$(part skewed.txt 'token*' --best)" != "$(part bare.txt 'token*' --best)" ]
	equal "$(part skewed.txt 'blk*' --best)" "$(part bare.txt 'blk*' --best)"
	equal "$(part skewed.txt 'token*')" "$(part bare.txt 'token*')"

	echo '#head-importance 1' >>skewed.txt
	fails "257 importances for 'token_embd.weight', which has 256" ck-cast --best --rule-file skewed.txt q4_k_m "$DENSE"
	for number in -1 0 1e30 nan x; do
		echo "#head-importance 1 $number" >bad.txt
		fails "bad.txt:1: .*$number" ck-cast --best --rule-file bad.txt q4_k_m "$DENSE"
	done
}

@test "norms stay out of the plan, and --rule fixes tensors" {
	ck-plan -q --size 14K --rule 'blk.1.*=q8_0' --rule 'output_norm.weight=f16' --rule 'blk.2.ffn_down*=keep' "$DENSE" >plan.txt
	equal "$(grep 'by --rule' plan.txt | rules)" \
		"blk.1.ffn_down.weight=q8_0 blk.1.ffn_up.weight=q8_0 blk.2.ffn_down.weight=f16 output_norm.weight=f16"
	packed plan.txt "$DENSE" >out.gguf
	equal "$(wc -c <out.gguf)" "$(total 3 <plan.txt)"
	equal "$(ck-list out.gguf | grep ffn_norm | cut -f2 | sort -u)" f32
	fails "'absent' matches no tensor" ck-plan --size 1G --rule absent=q8_0 "$DENSE"
}

@test "--types limits the candidates, with ck-cast's stand-ins where none fits" {
	equal "$(ck-plan -q --bits 8 --types q4_0,q8_0 "$DENSE" | chosen)" "q4_0 q8_0"
	exits 0 "stand-in for 3 tensors" ck-plan "${LOUD[@]}" --size 1G --types q4_k "$DENSE" -o plan.txt
	equal "$(chosen <plan.txt)" "q4_k q5_0"
	ck-rename --sub 'blk.1.ffn_up=blk.1.attn_q_a' "$DENSE" | ck-meta --set general.architecture=glm5-next >least.cks
	ck-plan -q --size 10500 least.cks | grep '^blk.1.attn_q_a.weight=q8_0'
}

@test "without importances it says so, and picks no type that needs them" {
	exits 0 "without --imatrix, plans are worse" ck-plan --bits 4.5 "$DENSE" -o plan.txt
	packed plan.txt "$DENSE" >/dev/null
	exits 2 "iq2_xs needs --imatrix" ck-plan --bits 4 --types iq2_xs "$DENSE"
}

@test "the plan is the same from a file or a pipe, on every instruction set and any number of threads" {
	wide_model
	for model in "--imatrix $PLAN/loud0.imatrix $DENSE" "--types q3_k,q4_k,q6_k wide.gguf"; do
		read -r option value file <<<"$model"
		ck-plan -q --bits 5 -j1 "$option" "$value" "$file" >want.txt
		ck-extract "$file" | ck-plan -q --bits 5 -j3 "$option" "$value" | cmp - want.txt
		CK_ISA=scalar ck-plan -q --bits 5 -j2 "$option" "$value" "$file" | cmp - want.txt
	done
}

@test "only the samples are read from a file" {
	[ -z "$CK_SANITIZE" ] || skip "the sanitizers do not run under strace"
	wide_model
	strace -o trace -P wide.gguf -e trace=read,pread64 ck-plan -q -j1 --bits 5 --types q4_0 wide.gguf >/dev/null
	awk '{ sum += $NF } END { exit !(sum > 3 * 32 * 2048 && sum < 1000000) }' trace
}

@test "a name with a glob's characters gets a rule for it alone" {
	ck-rename --sub 'blk.0.ffn_up=blk.* #[1]?=\\.x' --sub 'blk.1.ffn_up=blk.?.ffn_up' "$DENSE" >odd.cks
	ck-plan -q --size 9K odd.cks >plan.txt
	equal "$(packed plan.txt odd.cks | wc -c)" "$(total 3 <plan.txt)"
	ck-rename --sub $'blk.0.ffn_up=a\nb' "$DENSE" >broken.cks
	fails "a rule file cannot hold" ck-plan --size 9K broken.cks
}

@test "--curve is a table in a pipe, with each recipe's true size, and a plot on a terminal" {
	ck-plan --curve "${LOUD[@]}" "$DENSE" >curve.tsv
	for recipe in iq2_xs q4_k_m q8_0; do
		equal "$(awk -v name=$recipe '$1 == name { print $2 }' curve.tsv)" \
			"$(ck-cast -q "${LOUD[@]}" $recipe "$DENSE" | ck-pack-gguf | wc -c)"
	done
	awk '$1 == "q4_k_m" { exit !($5 < $4) }' curve.tsv
	awk '$1 == "plan" { if (plans++ && $4 > before) exit 1; before = $4 } END { if (plans < 10) exit 1 }' curve.tsv
	script -qec "ck-plan -q --curve $DENSE" /dev/null >plot.txt
	letter=$(awk '$2 == "q4_k_m" { print $1 }' plot.txt)
	grep -E "\|.*$letter" plot.txt
	grep -E '\|.*\.\.' plot.txt
}

@test "what cannot be planned is refused in one line" {
	exits 2 "exactly one of" ck-plan "$DENSE"
	exits 2 "exactly one of" ck-plan --size 1G --bits 4 "$DENSE"
	exits 2 "--size" ck-plan --size large "$DENSE"
	exits 2 "--bits" ck-plan --bits 0 "$DENSE"
	exits 2 "is a recipe" ck-plan --bits 4 --types q4_0,q4_k_m "$DENSE"
	fails "no general.architecture" ck-plan --bits 4 "$FIXTURES/core/model.pt"
	fails "none of its 2 entries" ck-plan --bits 5 --imatrix "$PLAN/busy0.imatrix" "$DENSE"
	fails "another model" ck-plan --bits 9 --imatrix "$FIXTURES/cast/imatrix.gguf" "$DENSE"
	ck-cast --dry-run keep "$DENSE" >dry.cks
	fails "dry run" ck-plan --bits 5 dry.cks
	ck-extract "$DENSE" | head -c 20000 >short.cks
	fails "" ck-plan --bits 5 < <(cat short.cks)
	cp "$PLAN/experts.gguf" nan.gguf
	patch_bytes nan.gguf $(($(wc -c <nan.gguf) - 2)) '\x00\x7e'
	fails "'blk.1.ffn_up_exps.weight' holds a NaN" ck-plan --bits 5 nan.gguf
}

@test "ck.mk builds a size as it builds a type" {
	cp -r "$FIXTURES/hf/llama" model
	cp "$DENSE" 'my net-1.5.gguf'
	cp "$DENSE" net.gguf
	echo "include $ROOT/ck.mk" >Makefile
	make -s 'my net-1.5.11.5K.gguf' 'my net-1.5.12K.gguf' model.1M.gguf
	ck-plan -q --size 11.5K "$DENSE" >plan.txt
	recipe=$(sed -n 's/^# nearest recipe: //p' plan.txt)
	ck-cast --best --rule-file plan.txt "$recipe" "$DENSE" | ck-pack-gguf | cmp - 'my net-1.5.11.5K.gguf'
	make -q 'my net-1.5.12K.gguf' model.1M.gguf
	touch -d tomorrow model/tokenizer.json
	run -1 make -q model.1M.gguf
	run -2 make net.1K.gguf
	run -2 make net.bigK.gguf

	flags="CK_CAST_FLAGS=${LOUD[*]} --rule 'token*=q8_0'"
	ck-plan --size 14.5K "${LOUD[@]}" --rule 'token*=q8_0' --types q4_0,q5_0 "$DENSE" >plan.txt
	for parts in '' 2; do
		make -sB net.release CK_TYPES=14.5K "$flags" CK_PLAN_FLAGS='--types q4_0,q5_0' CK_PARTS=$parts
		equal "$(digest net.14.5K.gguf)" "$(packed plan.txt "${LOUD[@]}" "$DENSE" | digest)"
	done
}

@test "ck.mk's rules for sizes leave a dollar in a later rule as text" {
	touch "a\${shell touch ran}"
	printf '%s\n' "include $ROOT/ck.mk" "all: a\$\${shell\\ touch\\ ran} ; @echo made" >Makefile
	equal "$(make -s)" made
	[ ! -e ran ]
}

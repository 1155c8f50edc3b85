#!/usr/bin/env bats
# ck-convert gives what the pipelines give when they are typed by hand.
load helpers
load builds

LORA=$FIXTURES/lora/llama
export CK_UNNAMED_FILES=0 # so that unfinished output would show

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -R "$FIXTURES/hf/llama" Tiny-1.5B
	mkdir out
}

# by_hand TYPE [OPTION...]: the GGUF of Tiny-1.5B.
by_hand() {
	ck-hf -q Tiny-1.5B | ck-cast -q "$@" | ck-pack-gguf
}

# printed_line_agrees ARG...: a shell makes the same files in out/ from what -n prints, which itself makes none.
printed_line_agrees() {
	ck-convert -n "$@" >line
	equal "$(ls -A out)" ""
	bash -e -o pipefail line 2>&1 | cat # cat also waits for what runs in >(...)
	mv out by-shell
	mkdir out
	ck-convert "$@"
	[ -n "$(ls out)" ]
	diff -r by-shell out
	rm -r by-shell
}

vision_model() {
	"$CK_BUILD/tests/tools/unfold" "$FIXTURES/families/qwen2_vl_mmproj.txt" Eyes
	cp Tiny-1.5B/tokenizer* Eyes
}

@test "a folder becomes a GGUF with the hub's name, and the pipeline is shown" {
	ck convert Tiny-1.5B/ Q4_K_M 2>log >stdout
	equal "$(head -1 log)" 'ck-hf Tiny-1.5B/ | ck-cast q4_k_m | ck-pack-gguf -o Tiny-1.5B-Q4_K_M.gguf'
	grep -q '^ck-cast: a larger type' log
	by_hand q4_k_m | cmp - Tiny-1.5B-Q4_K_M.gguf
	[ ! -s stdout ]
	equal "$(ck-convert -q Tiny-1.5B q6_k 2>&1)" ""
	ck-convert Tiny-1.5B
	ck-hf Tiny-1.5B | ck-pack-gguf | cmp - Tiny-1.5B.gguf
}

@test "several types share one reader, and a note that they share is shown once" {
	printed_line_agrees -o out Tiny-1.5B q4_k_m fp16 q4_k_s f16 2>log
	equal "$(grep -o ck-hf line)" ck-hf
	equal "$(sort log | uniq -d)" ""
	grep -q 'a larger type' log
	for type in q4_k_m f16 q4_k_s; do
		by_hand $type | cmp - "out/Tiny-1.5B-${type^^}.gguf"
	done
}

@test "a GGUF gives llama-quantize's order for one type or several; only quantized types take --imatrix" {
	cp "$FIXTURES/cast/model.gguf" Model-BF16.gguf
	imatrix=$FIXTURES/cast/imatrix.gguf
	printed_line_agrees --imatrix "$imatrix" Model-BF16.gguf q4_k_m f16 -o out/
	ck-cast --imatrix "$imatrix" q4_k_m Model-BF16.gguf | ck-pack-gguf | cmp - out/Model-Q4_K_M.gguf
	ck-cast f16 Model-BF16.gguf | ck-pack-gguf | cmp - out/Model-F16.gguf
	ck-convert --imatrix "$imatrix" Model-BF16.gguf q4_k_m
	cmp {.,out}/Model-Q4_K_M.gguf
}

@test "the suffix picks the format, and other formats keep a folder's names" {
	for format in safetensors pt npz; do
		ck-convert Tiny-1.5B f32 -o "out/a.$format"
		ck-cast f32 Tiny-1.5B | "ck-pack-$format" | cmp - "out/a.$format"
	done
	ck-convert --key model - -o a.safetensors <"$FIXTURES/core/model.pt"
	ck-pack-safetensors --key model "$FIXTURES/core/model.pt" | cmp - a.safetensors
	ck-convert "$FIXTURES/core/model.pt" q8_0 f16 2>log
	grep -q 'give a folder with config.json' log
	equal "$(digest model-Q8_0.gguf)" "$(cat "$FIXTURES/core/q8_0.sha256")"
}

@test "outputs are named after the model, not its shard, type or cache folder" {
	named() { equal "$(ck-convert -n "$1" q8_0 | sed 's/.* -o //')" "$2-Q8_0.gguf"; }
	mkdir -p models--org--Name-7B/snapshots
	cp -R Tiny-1.5B models--org--Name-7B/snapshots/0123abc
	named models--org--Name-7B/snapshots/0123abc Name-7B
	(cd Tiny-1.5B && named . Tiny-1.5B)
	for file in M-v0.2{-BF16-00001-of-00002.gguf,.Q4_K_M.gguf,_fp16.pt,.safetensors.index.json}; do
		touch "$file"
		named "$file" M-v0.2
	done
}

@test "--adapter merges" {
	ck-convert --adapter "$LORA/adapter" "$LORA/base" -o merged.safetensors
	equal "$(digest merged.safetensors)" "$(digest "$LORA/merged")"
	mkdir tuned
	echo '{"peft_type": "LORA", "r": 32, "lora_alpha": 32}' >tuned/adapter_config.json
	layer='base_model.model.model.layers.0.self_attn.q_proj'
	ck-select --only '*.0.self_attn.[qo]_proj*' Tiny-1.5B |
		ck-rename --sub ".*q_proj.*=$layer.lora_A.weight" --sub ".*o_proj.*=$layer.lora_B.weight" |
		ck-pack-safetensors -o tuned/adapter_model.safetensors
	printed_line_agrees --adapter tuned/ Tiny-1.5B f32 -o out
	ck-lora --adapter tuned Tiny-1.5B | ck-hf Tiny-1.5B - | ck-cast f32 | ck-pack-gguf | cmp - out/Tiny-1.5B-tuned-F32.gguf
	run -1 ck-diff out/Tiny-1.5B-tuned-F32.gguf <(by_hand f32)
}

@test "a projector is written beside the model, once" {
	vision_model
	printed_line_agrees Eyes q8_0 -o out
	ck-hf --mmproj Eyes | ck-cast f16 | ck-pack-gguf | cmp - out/mmproj-Eyes-F16.gguf
	echo mine >out/mmproj-Eyes-F16.gguf
	ck-convert Eyes f16 -o out 2>&1 | grep 'mmproj-Eyes-F16.gguf: is there already, and is kept'
	equal "$(cat out/mmproj-*)" mine
	ck-convert --no-mmproj Eyes f16
	equal "$(echo ./*.gguf)" ./Eyes-F16.gguf
}

@test "a model saved without its tower converts, with a warning" {
	vision_model
	ck-select --exclude '*visual*' Eyes | ck-pack-safetensors -o Eyes/model.safetensors
	exits 0 'no projector is written, because of ck-hf: Eyes' ck-convert -q Eyes f16 -o out
	equal "$(ls out)" Eyes-F16.gguf
}

@test "--size plans, and says that it reads twice" {
	wide_experts Wide
	printed_line_agrees --size 2.2M Wide -o out 2>log
	grep -q 'read twice' log
	size=$(wc -c <out/Wide-2.2M.gguf)
	((size <= 2200000 && size > 2000000))
	fails '^ck-plan: --size 1K cannot be reached' ck-convert -q --size 1K Wide
	exits 2 'cannot be read twice' ck-convert --size 2M - -o a.gguf <out/Wide-2.2M.gguf
}

@test "only a file that -o names is replaced, unless forced" {
	echo mine | tee Tiny-1.5B-F16.gguf >named.gguf
	fails 'Tiny-1.5B-F16.gguf: is there already' ck-convert Tiny-1.5B q8_0 f16
	equal "$(cat Tiny-1.5B-*.gguf)" mine
	exits 0 'would need --force' ck-convert -n Tiny-1.5B f16
	ck-convert Tiny-1.5B f16 -o named.gguf
	ck-convert -f Tiny-1.5B f16
	cmp named.gguf Tiny-1.5B-F16.gguf
	ck-check named.gguf
}

@test "names stay text, when run and when printed" {
	# shellcheck disable=SC2016
	for name in 'a $(touch ran) `touch ran` *' "it's; touch ran" $'two\nlines \e[2J\'\xff' -rf; do
		cp -R Tiny-1.5B "./$name"
		printed_line_agrees -o out -- "$name" f16
		rm "out/$name-F16.gguf"
		equal "$(tr -d '[:print:]' <line | wc -c)" 1
	done
	[ ! -e ran ]
}

@test "mistakes in the command line are told before any work" {
	exits 2 'needs a SOURCE' ck-convert
	exits 2 "unknown type 'q4km'" ck-convert Tiny-1.5B q4km
	exits 2 'must name a folder' ck-convert Tiny-1.5B f16 q8_0 -o a.gguf
	exits 2 'a name ending in' ck-convert Tiny-1.5B -o a.onnx
	exits 2 'takes no TYPE' ck-convert Tiny-1.5B --size 1G q8_0
	exits 2 'quantized TYPE' ck-convert Tiny-1.5B --imatrix absent f16
	exits 2 'is a GGUF file already' ck-convert "$FIXTURES/cast/model.gguf"
	exits 2 '-o FILE is needed' ck-convert - f16 </dev/null
	fails 'iq1_s needs --imatrix' ck-convert -q Tiny-1.5B iq1_s
	fails '^ck-convert: absent: No such' ck-convert absent f16
	fails '^ck-convert: absent/: No such' ck-convert -q Tiny-1.5B -o absent/
}

@test "a failure in any stage gives one message, and leaves nothing" {
	large_model large.safetensors 2
	limited() (ulimit -f "$1" && exec ck-convert -q -o out "${@:2}")
	fails '^ck-pack-gguf: out/large-.*too large' limited 1000 large.safetensors f32 f16 bf16
	fails '^ck-pack-gguf: out/large-F32.*too large' limited 12000 large.safetensors q8_0 f32
	fails '^ck-cast: absent' ck-convert -q -o out --imatrix absent Tiny-1.5B f16 q4_0 q5_0
	fails '^ck-cast: absent' ck-convert -q -o out --imatrix absent large.safetensors f32 f16 q4_0
	truncate -s -9 Tiny-1.5B/model-00002-*
	fails '^ck-hf: .*truncated' ck-convert -q -o out Tiny-1.5B f16 q8_0
	fails 'it is an adapter' ck-convert -q -o out "$LORA/adapter" f16
	equal "$(ls -A out)" ""
}

# stall: starts a conversion, $job, whose input stops halfway until descriptor 5 is closed.
stall() {
	[ -e fifo ] || { mkfifo fifo && large_model large.safetensors 2; }
	ck-convert -q fifo f16 -o out/a.gguf 2>log 3>&- &
	job=$!
	exec 5>fifo
	{ ck-extract large.safetensors || :; } | head -c 5000000 >&5
	await compgen -G 'out/.ck-*'
	stages=$(pgrep -P "$job")
}

@test "a signal to a stage gives one message; one to ck-convert ends every stage" {
	needs pgrep
	for signal in KILL TERM; do
		stall
		kill -$signal "$(pgrep -P "$job" ck-cast)"
		wait "$job" || equal $? 1
		[[ $(cat log) =~ ^'ck-convert: ck-cast was ended by a signal ('[A-Za-z]+')'$ ]]
		equal "$(ls -A out)" ""
		exec 5>&-
	done
	stall
	kill -TERM "$job"
	wait "$job" || ended=$?
	equal "$ended$(cat log)$(ls -A out)" 143
	for stage in $stages; do
		run ! kill -0 "$stage"
	done
}

@test "one progress line covers the job, and is erased" {
	needs script
	large_model large.safetensors 4
	screen=$(TERM=xterm script -qec "ck-extract -q large.safetensors | { head -c 6000000 && sleep 0.8 && cat; } |
		ck-convert - f16 -o a.gguf" /dev/null </dev/null)
	[[ $screen == *$'\r\e[K' ]]
	drawn=$(tail -n +2 <<<"${screen//$'\r\e[K'/$'\n'}")
	[ -n "$drawn" ]
	equal "$(grep -vxE 'ck-convert: [0-9.]+ [kM]B of 12.6 MB, .*/s, [0-9]+:[0-9]{2} left|' <<<"$drawn")" ""
}

teardown() {
	[ -z "${hub:-}" ] || { kill "$hub" && wait "$hub"; } || true
}

@test "several types share one read of a hub's model, at one commit" {
	[ -x "$CK_BUILD/lib/ck-read-url" ] || skip "this build lacks libcurl"
	needs python3
	unset "${!HF_@}" "${!HUGGING@}" TRANSFORMERS_OFFLINE
	mkdir -p root/org
	wide_experts root/org/Wide
	ck-hf root/org/Wide | ck-pack-gguf -o root/org/Wide/Whole-BF16.gguf
	mkfifo address
	python3 -S "$ROOT/tests/tools/hub.py" root --log log >address 3>&- &
	hub=$!
	read -r HF_ENDPOINT <address
	export HF_ENDPOINT HF_HOME=$PWD/home no_proxy=127.0.0.1
	size=$(wc -c <root/org/Wide/model.safetensors)
	for source in Wide Wide/Whole-BF16.gguf; do
		: >log
		TMPDIR=/absent ck-convert "hf://org/$source" q4_k_m q8_0 q5_0 -o out
		moved=$(awk '{ sum += $NF } END { print sum }' log)
		((moved >= size * 9 / 10 && moved <= size * 105 / 100)) || equal "$moved" "$size"
		ck-convert "root/org/$source" q4_k_m
	done
	cmp {.,out}/Wide-Q4_K_M.gguf
	cmp {.,out}/Whole-Q4_K_M.gguf

	commit=c0ffee0000000000000000000000000000000000
	pins() { equal "$(ck-convert -n "$1" f16 | awk '{ print ($1 == "ck-hf" ? $2 : $3), $NF }')" "$2-F16.gguf"; }
	pins hf://org/Wide "hf://org/Wide@$commit Wide"
	pins hf://org/Wide@refs/pr/1/Whole-BF16.gguf "hf://org/Wide@$commit/Whole-BF16.gguf Whole"
	pins "$HF_ENDPOINT/org/Wide/tree/main" "$HF_ENDPOINT/org/Wide/tree/$commit Wide"
	pins "$HF_ENDPOINT/org/Wide/blob/v1/Whole-BF16.gguf" "$HF_ENDPOINT/org/Wide/blob/$commit/Whole-BF16.gguf Whole"
	pins "$HF_ENDPOINT/files/org/Wide/" "$HF_ENDPOINT/files/org/Wide/ Wide"
	fails '^ck-convert: hf://org/absent: ' ck-convert hf://org/absent f16
}

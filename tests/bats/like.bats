#!/usr/bin/env bats
# ck-pack-safetensors --like. The peer checks load such folders in transformers.
load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -R "$FIXTURES/hf/llama" model
}

files() {
	(cd "$1" && find . -type f | cut -c3- | LC_ALL=C sort | paste -sd' ')
}

# setting FILTER [FOLDER]
setting() {
	jq -c "$1" "${2:-out}/config.json"
}

edit_config() {
	jq "$1" "$FIXTURES/hf/llama/config.json" >model/config.json
}

like() {
	ck-pack-safetensors --like model -o out "$@"
}

@test "the folder has the weights, the config and the tokenizer, and no more" {
	mkdir model/additional_chat_templates
	touch model/{preprocessor_config.json,training_args.bin,train.py,additional_chat_templates/tools.jinja}
	like model
	equal "$(files out)" "additional_chat_templates/tools.jinja chat_template.jinja config.json generation_config.json \
model.safetensors preprocessor_config.json tokenizer.json tokenizer_config.json"
	cmp model/config.json out/config.json
	cmp model/tokenizer.json out/tokenizer.json
	ck-diff model out
	edit_config '.auto_map = {}'
	like model
	[ -e out/train.py ]
}

@test "the dtype is made true, and the rest of the config is as it was" {
	printf '\xef\xbb\xbf{"torch_dtype": "float32", "big": 12345678901234567890123, "limit": [1e-06, Infinity, {}],\r\n' >model/config.json
	printf '"n\\u00e9": "a\\"b", "vision_config": {"dtype": "float32"}, "text_config": {"vocab_size": 7}}' >>model/config.json
	ck-cast --rule '*norm*=f32' f16 "$FIXTURES/hf/llama" | like
	equal "$(tr -d ' \n' <out/config.json)" '{"torch_dtype":"float16","big":12345678901234567890123,"limit":[1e-06,Infinity,{}],'\
'"né":"a\"b","vision_config":{"dtype":"float16"},"text_config":{"vocab_size":320,"tie_word_embeddings":false},'\
'"tie_word_embeddings":false}'
}

@test "the tie follows the head" {
	ck-select --exclude 'lm_head.*' model | like 2>warning
	equal "$(setting .tie_word_embeddings)" true
	grep -q 'has no head' warning
	edit_config '.tie_word_embeddings = true'
	ck-extract model | like
	equal "$(setting .tie_word_embeddings)" false
	ck-select --exclude 'lm_head.*' model -o body.cks
	ck-select --only '*embed*' model | ck-rename --sub model.embed_tokens=lm_head -o head.cks
	like body.cks head.cks
	equal "$(setting .tie_word_embeddings) $(digest out)" "true $(digest body.cks head.cks)"
	ck-meta --set ck.untied_head=1 body.cks head.cks | like
	equal "$(setting .tie_word_embeddings)" false
}

@test "scaled FP8 is described, and decoding takes the description away" {
	ck-cast --scales tile --rule '*.1.mlp.up*=keep' f8_e4m3 model | like
	equal "$(setting '.quantization_config | [.quant_method, .weight_block_size, (.modules_to_not_convert | sort)]')" \
		'["fp8",[128,128],["lm_head","model.embed_tokens","model.layers.1.mlp.up_proj"]]'
	for kind in tensor:tensor row:channel; do
		ck-cast -q --scales "${kind%:*}" f8_e4m3 out | ck-pack-safetensors --like out -o out
		equal "$(setting '[.dtype, .quantization_config.config_groups[].weights.strategy]')" "[\"bfloat16\",\"${kind#*:}\"]"
	done
	ck-cast -q bf16 out | ck-pack-safetensors --like out -o out
	cmp model/config.json out/config.json
}

@test "a packed checkpoint keeps its settings only while they are true" {
	for scheme in gptq-4 bnb-nf4 mlx-4 ct-4 mxfp8; do
		cp -R "$FIXTURES/packed/$scheme" packed
		echo '{}' >packed/quantize_config.json
		ck-extract packed | ck-pack-safetensors -q --like packed -o out
		equal "$(setting 'del(.dtype)')" "$(setting . packed)"
		[ -e out/quantize_config.json ]
		ck-cast -q f16 packed | ck-pack-safetensors -q --like packed -o out
		equal "$(setting .) $(files out)" '{"dtype":"float16"} config.json model.safetensors'
		rm -r packed
	done
	fails 'qweight.*ck-cast bf16' like "$FIXTURES/packed/awq"
	fails 'is not stored as in' ck-pack-safetensors --like "$FIXTURES/packed/gptq-8" "$FIXTURES/packed/gptq-4" -o out
}

@test "an adapter's tokenizer files win" {
	touch model/{vocab.json,added_tokens.json}
	ck-meta --set ck.file.tokenizer.model=ours --set 'ck.file.tokenizer_config.json=a "chat_template" key' model | like -q
	equal "$(files out)" "config.json generation_config.json model.safetensors tokenizer.model tokenizer_config.json"
	equal "$(cat out/tokenizer.model)" ours
	for name in ../tokenizer.json config.json modeling.py; do
		ck-meta --set "ck.file.$name=x" model -o odd.cks
		fails "is not a tokenizer's file" like odd.cks
	done
}

@test "a new folder replaces an earlier model, sharded or not, and nothing else" {
	like --split 100k model
	echo mine | tee out/notes.txt >out/vocab.json
	like -q model
	equal "$(files out)" "chat_template.jinja config.json generation_config.json model.safetensors notes.txt \
tokenizer.json tokenizer_config.json"
	like -q --split 1G model
	[ ! -e out/model.safetensors ]
	ck-diff model out
}

@test "a failure leaves no folder, or the earlier one as it was" {
	ck-cast f32 model | head -c -100 >cut.cks
	run -1 like - < <(cat cut.cks)
	[ ! -e out ]
	like model
	cp -R out before
	run -1 like - < <(cat cut.cks)
	rm out/tokenizer.json && mkdir out/tokenizer.json
	run -1 like <(ck-cast f32 model)
	rmdir out/tokenizer.json && cp model/tokenizer.json out
	diff -r before out
}

@test "what cannot make such a folder is refused" {
	exits 2 'needs a path' ck-pack-safetensors --like model model
	fails 'nowhere: No such file' ck-pack-safetensors --like nowhere model -o out
	ck-hf -q model -o converted.cks
	fails 'ck-to-hf' like converted.cks
	echo 'version https://git-lfs.github.com/spec/v1' >model/tokenizer.json
	fails 'tokenizer.json: is a Git LFS pointer' like model
	echo '[]' >model/config.json
	fails 'config.json: is not a JSON object' like "$FIXTURES/hf/llama"
	[ ! -e out ]
}

#!/usr/bin/env bats
# ck-hf's tokenizers, each put beside the weights of one tiny Llama with 320 rows.
load helpers

# model FIXTURE...: makes the folder m.
model() {
	local name
	rm -rf m && mkdir m
	cp "$FIXTURES"/hf/llama/{config.json,model*} m
	edit config.json 'del(.bos_token_id, .eos_token_id, .pad_token_id)'
	for name; do cp "$FIXTURES/tokenizer/$name"/* m; done
}

# edit FILE FILTER: rewrites a JSON file in m, or makes one.
edit() {
	[ -e "m/$1" ] || echo '{}' >"m/$1"
	jq "$2" "m/$1" >edited && mv edited "m/$1"
}

# convert [OPTION...] or convert WEIGHTS: leaves the tokenizer's keys, less their prefixes, in keys.json, and the remarks in said.
convert() {
	if [ -f "${1-}" ]; then set -- m "$1"; else set -- "$@" m; fi
	ck-hf "$@" -o m.cks 2>said || { cat said && return 1; }
	ck-list --json m.cks |
		jq '.metadata | with_entries(select(.key | startswith("tokenizer.")) | .key |= sub("^tokenizer.(ggml.)?"; ""))' \
			>keys.json
}

# has FILTER WANT
has() {
	equal "$(jq -c "$1" keys.json)" "$2"
}

# expected NAME FILTER: what the tokenizer's own library says.
expected() {
	jq -c "$2" "$FIXTURES/tokenizer/$1.json"
}

@test "byte-level BPE keeps its tokens and merges, and is padded to the rows" {
	model bpe && convert
	has '[.model, .pre, .add_bos_token, .bos_token_id, .add_eos_token, .eos_token_id]' '["gpt2","llama-bpe",true,301,false,303]'
	has '.tokens[:306]' "$(expected bpe .tokens)"
	has .merges "$(expected bpe .merges)"
	has '[(.tokens | length), .tokens[306, 319]]' '[320,"[PAD306]","[PAD319]"]'
	has '.token_type[300:307]' '[1,3,3,3,4,3,5]'
}

@test "merges may be strings or pairs, and must make tokens" {
	model bpe && edit tokenizer.json '.model.merges |= map(join(" "))' && convert
	has .merges "$(expected bpe .merges)"
	edit tokenizer.json '.model.merges[2] = "q q"'
	fails "tokenizer.json: the merge 'q q' makes a token that is not in" ck-hf m
	edit tokenizer.json '.model.merges[2] = ["q", " q"]'
	fails "a merge makes 'q q', which is not in" ck-hf m
	edit tokenizer.json '.model.vocab["q q"] = 310' && convert
	has .merges "$(expected bpe '.merges | del(.[2])')"
	edit tokenizer.json '.model.merges[2] = ["a"]'
	fails 'merge 3 is not a pair' ck-hf m
}

@test "an unknown pre-tokenizer is refused by name, unless --pre names it" {
	model bpe && edit tokenizer.json '.pre_tokenizer.pretokenizers[0].pattern.Regex = "[a-z]+"'
	fails 'unknown pre-tokenizer .*Split\(\[a-z\]\+\) ByteLevel.*--pre' ck-hf m
	convert --pre falcon
	has .pre '"falcon"'
	model bpe && edit tokenizer.json '.normalizer = {type: "NFKC"}'
	fails 'unknown pre-tokenizer .*NFKC' ck-hf m
	model bpe && edit tokenizer.json '.pre_tokenizer.pretokenizers[1].add_prefix_space = true'
	fails 'unknown pre-tokenizer .*add_prefix_space' ck-hf m
	model bpe && edit tokenizer.json '.pre_tokenizer.pretokenizers[0].behavior = "Removed"'
	fails 'unknown pre-tokenizer .*Removed' ck-hf m
	model spm
	fails '--pre is for byte-level BPE' ck-hf --pre qwen2 m
}

@test "a refusal names the nearest rule, and other spellings of a rule are known" {
	local regex='.pre_tokenizer.pretokenizers[0].pattern.Regex'
	model bpe && edit tokenizer.json "$regex"' |= sub("[{]1,3[}]"; "{1,4}")'
	fails "the nearest in llama.cpp is 'llama-bpe'" ck-hf m
	edit tokenizer.json "$regex"' = "\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]{3,}[\r\n/]*| +(?!\\S)" | .model.ignore_merges = false'
	fails "the nearest in llama.cpp is 'zonos3'" ck-hf m
	edit tokenizer.json "$regex"' |= sub("3,"; "2,")' && convert
	has .pre '"zonos3"'
	model bpe && edit tokenizer.json "$regex"' |= "\u0027(?i:[sdmt]|ll|ve|re)" + .[index(")") + 1:]' && convert
	has .pre '"llama-bpe"'
}

@test "ignore_merges picks the name, or is refused where no name has it" {
	model bpe && edit tokenizer.json '.model.ignore_merges = false' && convert
	has .pre '"dbrx"'
	model bpe && edit tokenizer.json '.pre_tokenizer.pretokenizers[0].pattern.Regex |= sub("[{]1,3[}]"; "")'
	fails "'qwen2' but for ignore_merges being true.*'zqxj'" ck-hf m
	edit tokenizer.json 'del(.model.vocab.zqxj)' && convert
	has .pre '"qwen2"'
}

@test "other algorithms and post-processors are refused" {
	model bpe && edit tokenizer.json '.model.type = "WordLevel"'
	fails 'WordLevel tokenizers are not supported' ck-hf m
	model bpe && edit tokenizer.json '.model.end_of_word_suffix = "</w>"'
	fails "end_of_word_suffix '</w>'" ck-hf m
	model bpe && edit tokenizer.json '.post_processor.processors[1].single |= [.[0]] + .'
	fails 'several tokens before the text' ck-hf m
	model
	fails 'm: no tokenizer' ck-hf m
}

@test "format 2 of tokenizer.json gives what format 1 does" {
	for name in bpe metaspace wordpiece xlmr-json; do
		model "$name" && convert && mv keys.json first.json
		model "$name-2" && convert
		diff first.json keys.json
		has .add_bos_token true
	done
	model bpe-2 && edit tokenizer.json '.role_to_token = {eos_token: "<|im_end|>"} | .added_tokens[3].control = true'
	convert
	has '[.eos_token_id, .token_type[304]]' '[302,3]'
	edit tokenizer.json '.post_processor.single[0] = {token: 301}'
	fails 'adds a token that is not in the vocabulary' ck-hf m
	edit tokenizer.json '.version = "3.0"'
	fails 'format 3.0' ck-hf m
}

@test "Unigram is the same from SentencePiece's file and from tokenizer.json" {
	for name in t5 xlmr; do
		local count
		count=$(expected "$name" '.tokens | length')
		model "$name" && convert
		has '[.model, .add_space_prefix, .remove_extra_whitespaces, .add_eos_token]' '["t5",true,true,true]'
		has ".tokens[:$count]" "$(expected "$name" .tokens)"
		has ".scores[:$count] | map(. * 1000 | round + 0)" "$(expected "$name" '.scores | map(. * 1000 | round + 0)')"
		has .precompiled_charsmap "$(expected "$name" .character_map)"
		mv keys.json "$name.json"
		model "$name-json" && convert
		diff "$name.json" <(jq 'del(.["metaspace.prepend_scheme"])' keys.json)
	done
	has '[.add_bos_token, .bos_token_id, .eos_token_id, .unknown_token_id, .add_sep_token, .mask_token_id]' '[true,0,2,3,true,25]'
	cp t5.json keys.json
	has '[.add_bos_token, .eos_token_id, .add_sep_token, .token_type[0, 2, 3, 26, 27]]' '[false,1,false,3,2,1,3,5]'
}

@test "Unigram that llama.cpp would split otherwise is refused" {
	model t5-json && edit tokenizer.json '.normalizer.precompiled_charsmap |= .[:400]'
	fails 'character map is damaged' ck-hf m
	edit tokenizer.json '.normalizer = {type: "NFKC"}'
	fails 'unknown pre-tokenizer .*NFKC' ck-hf m
	model xlmr && edit tokenizer_config.json '.tokenizer_class = "CamembertTokenizer"'
	fails "not XLM-R's" ck-hf m
}

@test "a tiktoken file gets merges from its ranks, and the rest from its class" {
	model tiktoken
	fails 'qwen.tiktoken: .*--pre' ck-hf m
	edit tokenizer_config.json '.tokenizer_class = "QWenTokenizer"' && convert
	has '.tokens[:300]' "$(expected ranked .tokens)"
	has "[(.merges | length), .merges - $(expected ranked .merges)]" '[44,[]]'
	has '[.pre, .add_bos_token, .eos_token_id, .tokens[302, 319], .token_type[319]]' '["qwen2",false,300,"<|im_end|>","<|extra_16|>",3]'
	sed 's/$/\r/' m/qwen.tiktoken >m/tiktoken.model && rm m/qwen.tiktoken
	edit tokenizer_config.json '{tokenizer_class: "TikTokenTokenizer", eos_token: "[EOS]", added_tokens_decoder: {"301": {content: "[EOS]"}}}'
	convert
	has '[.pre, .eos_token_id, .tokens[300]]' '["kimi-k2",301,"<|reserved_token_300|>"]'
	mv m/tiktoken.model m/tokenizer.model && convert
	has '.tokens[:300]' "$(expected ranked .tokens)"
	sed -i 280d m/tokenizer.model
	fails 'no token has rank 279' ck-hf m
	echo 'YQ==' >>m/tokenizer.model
	fails 'line 300 is not a token' ck-hf m
}

@test "Hunyuan's class passes over a repeated line, and no other does" {
	model && sed 270p "$FIXTURES/tokenizer/tiktoken/qwen.tiktoken" >m/hy.tiktoken
	fails 'two tokens have id 269' ck-hf --pre qwen2 m
	edit tokenizer_config.json '.tokenizer_class = "HYTokenizer"' && convert
	has '.tokens[:301]' "$(expected ranked '.tokens + ["<|endoftext|>"]')"
}

@test "tekken.json puts its markers before the ranked tokens" {
	model tekken && convert
	has '.tokens[20:]' "$(expected ranked .tokens)"
	has .merges "$(expected ranked .merges)"
	has '[.pre, .add_bos_token, .bos_token_id, .eos_token_id, .padding_token_id, .tokens[12], .token_type[19, 20]]' \
		'["tekken",true,1,2,11,"[IMG_BREAK]",3,1]'
	edit tekken.json '.special_tokens = (["<unk>", "<s>", "</s>", "[THINK]"] | map({token_str: .}))' && convert
	has '.tokens[3:5]' '["[THINK]","<SPECIAL_4>"]'
	edit tekken.json 'del(.vocab[-1])'
	fails 'it has 319 tokens, but default_vocab_size is 320' ck-hf m
}

@test "BPE with marked spaces keeps its merges and its visible markers" {
	model metaspace && edit tokenizer.json '.added_tokens += [{id: 300, content: "<|channel>", special: true}]'
	convert --pre gemma4
	has '[.model, .add_bos_token, .token_type[4, 300]]' '["gemma4",true,6,4]'
	has .merges "$(jq -c '.model.merges | map(join(" "))' m/tokenizer.json)"
	edit tokenizer.json '.pre_tokenizer.split = true | .normalizer = {type: "Replace", pattern: {String: " "}, content: "▁"}'
	convert
	has '[.model, .pre, .["metaspace.prepend_scheme"]]' '["gpt2","mmbert",null]'
}

@test "GLM's turns end at the next turn's marker" {
	model bpe && edit tokenizer.json '.added_tokens += (["[gMASK]", "<sop>", "<|user|>", "<|observation|>"] |
		to_entries | map({id: (310 + .key), content: .value, special: true})) |
		.post_processor.processors[1].special_tokens[].ids = [310, 311]'
	convert
	has '[.add_bos_token, .bos_token_id, .eot_token_id, .eom_token_id]' '[false,310,312,313]'
}

@test "RoBERTa's lists get its frame, and settings get their keys" {
	model lists && edit vocab.json '. + {"<s>": 301, "</s>": 302, "<pad>": 303, "<unk>": 304, "<mask>": 305}'
	edit tokenizer_config.json '{tokenizer_class: "RobertaTokenizer", clean_up_tokenization_spaces: false}' && convert
	has '[.pre, .add_bos_token, .bos_token_id, .add_eos_token, .add_sep_token, .seperator_token_id, .clean_spaces]' \
		'["gpt-2",true,301,true,true,302,false]'
}

@test "a Git LFS pointer is refused in place of any file" {
	local fixture file
	while read -r fixture file; do
		model "$fixture" && mkdir m/additional_chat_templates
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1234\n' 0 >"m/$file"
		fails "m/$file: is a Git LFS pointer" ck-hf m
	done <<-'END'
		bpe chat_template.jinja
		bpe additional_chat_templates/rag.jinja
		bpe chat_template.json
		words vocab.txt
		lists merges.txt
		spm tokenizer.model
		tiktoken qwen.tiktoken
	END
}

@test "vocab.json and merges.txt need a class or --pre" {
	model lists
	fails 'vocab.json: .*--pre' ck-hf m
	convert --pre smollm
	has '.tokens[:301]' "$(expected bpe '.tokens[:301]')"
	has .merges "$(expected bpe .merges)"
	edit tokenizer_config.json '.tokenizer_class = "Qwen2TokenizerFast"' && convert
	has '[.pre, .add_bos_token]' '["qwen2",false]'
	echo 'a b c' >>m/merges.txt
	fails 'merges.txt: line 46 is not two tokens' ck-hf m
}

@test "SentencePiece keeps its pieces, scores and types" {
	model spm && convert
	has '[.model, .add_space_prefix, .add_bos_token, .unknown_token_id, .bos_token_id, .eos_token_id]' '["llama",true,true,0,1,2]'
	has '.tokens[:300]' "$(expected spm '.tokens | .[3] = "  "')"
	has '.scores[:300] | map(0 - .)' "$(expected spm '.scores | map(0 - .)')"
	has '[.token_type[0, 1, 2, 3, 4, 259, 260, 300]]' '[2,3,3,4,6,6,1,5]'
	edit tokenizer_config.json '{add_prefix_space: false, add_bos_token: false, add_eos_token: true}' && convert
	has '[.add_space_prefix, .add_bos_token, .add_eos_token]' '[false,false,true]'
}

@test "without tokenizer.model, the merges put the pieces in the same order" {
	local order='[.tokens, .scores] | transpose | .[260:300] | map(select(.[0] | length > 1)) | sort_by(0 - .[1]) | map(.[0])'
	model metaspace && convert
	has "$order" "$(expected spm "$order")"
	has '.scores[260] > .scores[261]' true
	has '[.add_space_prefix, .add_bos_token, .token_type[0, 1, 3, 4, 260]]' '[true,true,2,3,4,6,1]'
	edit tokenizer.json '.pre_tokenizer.prepend_scheme = "never"' && convert
	has .add_space_prefix false
	edit tokenizer_config.json '{tokenizer_class: "LlamaTokenizer", add_prefix_space: true}' && convert
	has .add_space_prefix true
}

@test "tokenizer.model gives the scores only if it has the same tokens" {
	model metaspace spm && convert
	has '.scores[:300] | map(0 - .)' "$(expected spm '.scores | map(0 - .)')"
	edit tokenizer.json '.model.vocab["猫"] = 300' && convert
	grep -q 'tokenizer.model is not used' said
	has '.tokens[300]' '"猫"'
}

@test "a tokenizer.model that is cut short is refused" {
	model spm
	for size in 0 16 1000 $(($(wc -c <m/tokenizer.model) - 1)); do
		head -c "$size" "$FIXTURES/tokenizer/spm/tokenizer.model" >m/tokenizer.model
		fails 'tokenizer.model: not a SentencePiece model' ck-hf m
	done
}

@test "tokenizer.model may lack its normalizer, or leave spaces unmarked" {
	model && printf '\n\x05\n\x03a b\n\x06\n\x04</s>\x12\x02\x18\x02' >m/tokenizer.model && convert
	has '[.tokens[0], .add_space_prefix]' '["a b",true]'
	printf '\x1a\x02\x28\x00' >>m/tokenizer.model && convert
	has '.tokens[0]' '"a▁b"'
	model spm && printf '\x1a\x02\x28\x00' >>m/tokenizer.model
	fails 'escape_whitespaces is false' ck-hf m
}

@test "WordPiece is the same from vocab.txt, with any line ends, and from tokenizer.json" {
	model words && convert
	has '.tokens[:13]' '["[PAD]","[UNK]","[CLS]","[SEP]","[MASK]","▁the","▁cat","s","▁s","▁#","▁##","▁猫","[PAD12]"]'
	has '[.model, .padding_token_id, .unknown_token_id, .bos_token_id, .seperator_token_id, .mask_token_id]' '["bert",0,1,2,3,4]'
	mv keys.json plain.json
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$FIXTURES/tokenizer/words/vocab.txt" && echo; } >m/vocab.txt
	convert && cmp keys.json plain.json
	model wordpiece && convert && cmp keys.json plain.json
}

@test "WordPiece says whether it keeps case and accents" {
	local keys='[.["normalizer.lowercase"], .["normalizer.strip_accents"], .tokens[12]]'
	model wordpiece && edit added_tokens.json '{Covid: 12}' && convert
	has "$keys" '[true,null,"▁covid"]'
	edit tokenizer.json '.normalizer.lowercase = false' && convert
	has "$keys" '[false,null,"▁Covid"]'
	model words && edit tokenizer_config.json '.strip_accents = 0' && convert
	has "$keys" '[true,false,"[PAD12]"]'
}

@test "WordPiece that llama.cpp would split otherwise is refused" {
	model words && edit tokenizer_config.json '.tokenize_chinese_chars = false'
	fails 'always splits Chinese text' ck-hf m
	edit tokenizer_config.json '{tokenizer_class: "BertJapaneseTokenizer"}'
	fails 'class BertJapaneseTokenizer' ck-hf m
}

@test "a repeated word keeps its last id, and a padding name is never repeated" {
	model words && printf 'cat\n' >>m/vocab.txt && edit added_tokens.json '{"[PAD14]": 13}' && convert
	has '[.tokens[6, 12, 13, 14], .token_type[6]]' '["[PAD6]","▁cat","[PAD14]","[PAD14_1]",5]'
	grep -q '1 token marked unused' said
}

@test "tokens past the last row are named, but for those that need none" {
	model bpe && edit tokenizer.json '.added_tokens += [{id: 320, content: "<a>"}, {id: 321, content: "<b>"}]'
	fails "320 rows, which leaves none for 2 tokens: '<a>' \(320\), '<b>' \(321\)" ck-hf m
	edit tokenizer.json '.added_tokens[-1].content = "<image_soft_token>"'
	edit tokenizer_config.json '.pad_token = "<a>"' && convert
	has '[(.tokens | length), .padding_token_id]' '[320,null]'
	grep -q "left out token '<image_soft_token>'" said
}

@test "EOS is the tokenizer's, and the other stops get keys while there are any" {
	model bpe && edit config.json '.eos_token_id = [304, 305]' && convert
	has '[.eos_token_id, .eot_token_id]' '[304,305]'
	edit config.json '.eos_token_id = 7' && edit tokenizer_config.json '.eos_token = {content: "<|im_end|>"}' && convert
	has '[.eos_token_id, .eot_token_id]' '[302,null]'
	edit generation_config.json '.eos_token_id = [302, 303, 304, 305, 301]' && convert
	has '[.eos_token_id, .eot_token_id, .eom_token_id]' '[302,304,305]'
	grep -q "will not stop at token 301 ('<|im_start|>')" said
}

@test "the post-processor decides on BOS and EOS, unless the class overrules it" {
	model bpe && edit tokenizer.json '.post_processor.processors[1].single |= reverse'
	edit tokenizer_config.json '{add_bos_token: true, eos_token: "<think>"}' && convert
	has '[.add_bos_token, .add_eos_token, .eos_token_id, .eot_token_id]' '[false,true,301,304]'
	grep -q 'add_bos_token is true in tokenizer_config.json but not' said
	edit tokenizer_config.json '. + {tokenizer_class: "LlamaTokenizerFast", bos_token: "<|im_end|>", add_eos_token: false}'
	convert
	has '[.add_bos_token, .bos_token_id, .add_eos_token, .eos_token_id]' '[true,302,false,304]'
}

@test "the chat template is found wherever it is kept, and .jinja files win" {
	model bpe && edit chat_template.json '.chat_template = "old"' && convert
	has .chat_template '"old"'
	rm m/chat_template.json
	edit tokenizer_config.json '.chat_template = [{name: "default", template: "a\nb"}, {name: "tool-use", template: "c"}]'
	convert
	has '[.chat_template, .["chat_template.tool_use"], .chat_templates]' '["a\nb","c",["tool_use"]]'
	printf 'a\r\nb\r\n' >m/chat_template.jinja && convert
	has '[.chat_template, .chat_templates]' '["a\nb\n",null]'
	equal "$(cat said)" ''
	mkdir m/additional_chat_templates && printf r >m/additional_chat_templates/rag.jinja
	printf new >m/chat_template.jinja && convert
	has '[.chat_template, .["chat_template.rag"], .chat_templates]' '["new","r",["rag"]]'
	grep -q 'chat_template.jinja and tokenizer_config.json differ' said
	rm -r m/additional_chat_templates && : >m/chat_template.jinja && convert
	has .chat_template '"a\nb"'
	grep -q 'chat_template.jinja is empty' said
}

@test "the name holds Phi-3 just when llama.cpp should tokenize as that does" {
	name() { ck-hf -q --dry-run "$1" | ck-list --json | jq -r '.metadata["general.name"]'; }
	model bpe && edit tokenizer.json '.added_tokens[0].rstrip = true' && convert
	grep -q "'<|im_start|>' takes the spaces beside it" said
	mv m PHI-3-or-phi3
	equal "$(name PHI-3-or-phi3)" 'PHI 3-or-phi 3'
	model metaspace
	edit tokenizer.json '.added_tokens += [{id: 300, content: "<|endoftext|>"}, {id: 301, content: "<|end|>", rstrip: true}]'
	equal "$(name m)" 'm (Phi-3)'
	mv m Phi3-mini
	equal "$(name Phi3-mini)" Phi3-mini
}

@test "a broken link is an error, not an absent file" {
	model bpe && ln -s gone m/tokenizer_config.json
	fails 'tokenizer_config.json: No such file' ck-hf m
}

@test "--deps lists the tokenizer's files" {
	model metaspace spm && printf x >m/chat_template.jinja && convert --deps m.d
	for file in tokenizer.json tokenizer.model chat_template.jinja; do grep -q "m/$file" m.d; done
}

# tuned: makes an adapter for the model m, with no tokenizer yet.
tuned() {
	mkdir -p tuned
	cp "$FIXTURES/lora/llama/adapter/adapter_config.json" tuned
	ck-select --only model.norm.weight m | ck-pack-safetensors -o tuned/adapter_model.safetensors
}

@test "an adapter's tokenizer, stop token and template reach ck-hf through the stream" {
	model spm && tuned && printf old >m/chat_template.jinja && edit special_tokens_map.json '.eos_token = "</s>"'
	cp "$FIXTURES/tokenizer/bpe/tokenizer.json" tuned
	echo '{"eos_token": "<think>"}' >tuned/tokenizer_config.json
	ck-lora --adapter tuned m >merged.cks && convert merged.cks
	has '[.model, .eos_token_id, .chat_template]' '["gpt2",304,"old"]'
	equal "$(ck-list --meta m.cks | grep -c '^ck[.]')" 0
	echo '{"eos_token": "<think>", "chat_template": "new"}' >tuned/tokenizer_config.json
	mkdir tuned/additional_chat_templates && printf r >tuned/additional_chat_templates/rag.jinja
	printf newer >tuned/chat_template.jinja
	ck-lora --adapter tuned/adapter_model.safetensors m >merged.cks && mv tuned moved && convert merged.cks
	has '[.chat_template, .["chat_template.rag"]]' '["newer","r"]'
	ck-lora --base-tokenizer --adapter moved m >plain.cks && convert plain.cks
	has '[.model, .chat_template]' '["llama","old"]'
	for packer in safetensors gguf; do
		"ck-pack-$packer" merged.cks 2>said | cmp - <("ck-pack-$packer" plain.cks)
		grep -q "adapter's tokenizer files" said
	done
}

@test "an adapter may have only a template, and its faults are named" {
	model bpe && tuned && printf old >m/chat_template.jinja
	echo '{"chat_template": "new"}' >tuned/tokenizer_config.json
	ck-lora --adapter tuned m >merged.cks && convert merged.cks
	has '[.pre, .chat_template]' '["llama-bpe","new"]'
	echo '{' >tuned/tokenizer.json && ck-lora --adapter tuned m >merged.cks
	fails "the adapter's tokenizer.json: " ck-hf -q m merged.cks
}

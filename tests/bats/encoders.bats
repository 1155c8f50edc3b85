#!/usr/bin/env bats
# What the records of families.bats do not show: how rerankers are known, and what is refused.
load helpers

# unfold RECORD FOLDER
unfold() {
	"$CK_BUILD/tests/tools/unfold" "$FIXTURES/families/$1.txt" "$2"
}

# setting FOLDER KEY VALUE: of two members with one key, the later counts.
setting() {
	sed -i "\$s/}\$/, \"$2\": $3}/" "$1/config.json"
}

# A Qwen3 whose tokens 300 and 301 are "no" and "yes".
answering() {
	unfold qwen3_reranker "$1"
	rm -r "$1/modules.json" "$1/1_LogitScore"
	echo '{"no": 300, "yes": 301}' >"$1/added_tokens.json"
}

@test "a Qwen3 reranker is known by its folder or its card, and scores with the rows of yes and no" {
	answering plain
	[[ $(ck-hf plain | names) != *cls.output* ]]
	answering qwen3-reranker-1b
	answering carded
	printf 'Text\n\n# Qwen3-Reranker-1B\n' >carded/README.md
	ck-select --only lm_head.weight plain | ck-dump --raw >head.bin
	row=$(($(wc -c <head.bin) / 320))
	for id in 301 300; do dd if=head.bin bs=$row skip=$id count=1 status=none; done >rows.bin
	for folder in qwen3-reranker-1b carded; do
		ck-hf $folder -o out.cks
		ck-select --only cls.output.weight out.cks | ck-dump --raw | cmp - rows.bin
		ck-list --meta out.cks | grep -qxP 'qwen3.pooling_type\tu32\t4'
	done
	rm carded/added_tokens.json
	exits 0 'will generate text but not rerank' ck-hf -q carded -o out.cks
}

@test "a Dense module that llama.cpp would run otherwise is refused" {
	unfold qwen3_dense m
	cp m/2_Dense/config.json dense.json
	sed 's/Identity/Tanh/' dense.json >m/2_Dense/config.json
	fails '2_Dense/config.json: .* without an activation_function' ck-hf m
	sed 's/"bias": true/"bias": false/' dense.json >m/2_Dense/config.json
	run -1 ck-hf m
	[[ $output == *"linear.bias' has no place"* ]]
	cp dense.json m/2_Dense/config.json
	sed -i 's/models.Pooling/models.Normalize/' m/modules.json
	fails 'cannot normalize before a Dense' ck-hf m
	unfold embedding_gemma g
	rm g/3_Dense/model.safetensors
	fails '3_Dense' ck-hf g
}

@test "a whole T5 gives its encoder alone if the class says so, and what llama.cpp cannot run is refused" {
	unfold t5 m
	setting m architectures '["T5EncoderModel"]'
	ck-hf -q m -o out.cks
	[[ $(names out.cks) == *enc.blk.1.* && $(names out.cks) != *dec.* ]]
	ck-list --meta out.cks | grep -qxP 't5encoder.attention.causal\tbool\tfalse'
	setting m dense_act_fn '"silu"'
	fails 'only relu and gated-gelu' ck-hf m
	unfold t5 deep
	setting deep num_decoder_layers 3
	fails 'num_decoder_layers is above num_layers' ck-hf deep
}

@test "a classifier that llama.cpp lacks is refused" {
	unfold distilbert d
	setting d architectures '["DistilBertForSequenceClassification"]'
	fails ReLU ck-hf d
	unfold bert_reranker b
	setting b architectures '["BertForTokenClassification"]'
	fails "'classifier.*' has no place" ck-hf b
}

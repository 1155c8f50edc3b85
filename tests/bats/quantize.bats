load helpers

CAST=$FIXTURES/cast

# check_digests TABLE: each row gives llama-quantize's file.
check_digests() {
	local row
	while read -ra row; do
		(cd "$CAST" && ck-quantize "${row[@]:3}" "${row[1]}" "$BATS_TEST_TMPDIR/out.gguf" "${row[2]}" 1)
		equal "${row[*]:1} $(sha256sum <out.gguf)" "${row[*]:1} ${row[0]}  -"
	done <"$CAST/$1"
}

@test "each recipe gives llama-quantize's file" {
	check_digests recipes.tsv
}

@test "each flag gives llama-quantize's file" {
	check_digests flags.tsv
}

@test "without an output, the file goes beside the input" {
	mkdir in.d
	cp "$CAST/model.gguf" in.d
	ck-quantize in.d/model.gguf q4_k_m -1
	ck-quantize in.d/model.gguf 15
	cmp in.d/ggml-model-Q4_K_M.gguf in.d/ggml-model-Q4_K.gguf
}

@test "a file of patterns means what the same flags do" {
	printf 'ffn_up=q8_0  ffn=Q2_K\r\n\r\n^output=f32\r\n' >types
	ck-quantize --tensor-type-file types "$CAST/model.gguf" a.gguf Q4_0
	ck-quantize --tensor-type ffn_up=q8_0 --tensor-type ffn=q2_k --tensor-type ^output=f32 "$CAST/model.gguf" b.gguf Q4_0
	cmp a.gguf b.gguf
	exits 0 "1 pattern decided no tensor's type, such as 'fnn'" ck-quantize --tensor-type fnn=q8_0 "$CAST/model.gguf" a.gguf Q4_0
}

@test "--keep-split writes the input's shards" {
	ck-pack-gguf --split 15K "$CAST/model.gguf" -o in.gguf
	ck-quantize --keep-split in-00001-*.gguf out.gguf Q8_0
	equal "$(echo out-*)" "$(echo in-* | sed 's/in-/out-/g')"
	for shard in in-*; do
		equal "$(grep -aoE '[a-z_.0-9]+\.weight' "out${shard#in}")" "$(grep -aoE '[a-z_.0-9]+\.weight' "$shard")"
	done
	ck-quantize "$CAST/model.gguf" whole.gguf Q8_0
	ck-diff -q whole.gguf out-00001-*.gguf
	fails "both an input and the output" ck-quantize --keep-split in-00001-*.gguf in.gguf Q8_0
}

@test "a dry run prints the sizes, and needs no imatrix" {
	cp "$CAST/model.gguf" .
	ck-quantize --dry-run model.gguf out.gguf IQ2_XS >sizes 2>notes
	grep -Eq '^blk.7.ffn_up.weight +f16 .* iq2_xs ' sizes
	grep -q '^quant size' sizes
	grep -q 'will need --imatrix' notes
	equal "$(echo *)" "model.gguf notes sizes"
}

@test "what llama-quantize refuses is refused" {
	ck-quantize "$CAST/model.gguf" q8.gguf Q8_0
	fails "q8_0 already.*--allow-requantize" ck-quantize q8.gguf out.gguf Q4_0
	fails "both an input and the output" ck-quantize --allow-requantize q8.gguf ./q8.gguf Q4_0
	fails "general.architecture" ck-quantize "$CAST/plain.pt" out.gguf Q4_0
	exits 2 "needs --imatrix" ck-quantize "$CAST/model.gguf" out.gguf IQ1_S
	exits 2 "unknown type 'Q9'" ck-quantize q8.gguf out.gguf Q9
	exits 2 "together" ck-quantize --include-weights a --exclude-weights b q8.gguf Q4_0
	exits 2 "not a list of layers" ck-quantize --prune-layers 1,-2 q8.gguf Q4_0
	exits 2 "not int:N" ck-quantize --override-kv a=5 q8.gguf Q4_0
	exits 2 "regular expression" ck-quantize --tensor-type '(?!a)=q8_0' q8.gguf Q4_0
	[ ! -e out.gguf ]
}

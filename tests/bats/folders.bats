#!/usr/bin/env bats
# Folders, shard indexes and split GGUFs, read and written.
load helpers

F=$FIXTURES/containers
INDEX=model.safetensors.index.json

is_plain() {
	equal "$(digest "$@")" "$(cat "$F/plain.sha256")"
}

# folder NAME...: makes m/, in which the first name is the plain model and each of the others is another.
folder() {
	rm -rf m && mkdir m
	cp "$F/plain.safetensors" "m/$1"
	for other in "${@:2}"; do
		cp "$F/dtypes.safetensors" "m/$other"
	done
}

@test "shards load from a folder, an index, or without an index" {
	is_plain "$F/shards"
	is_plain "$F/shards/$INDEX"
	cp -r "$F/shards" m
	(cd m && is_plain $INDEX)
	rm m/$INDEX
	is_plain m/
}

@test "shards load in natural order, counted from 1 or from 0" {
	mkdir m
	for n in {1..10}; do
		ck-rename --prefix "$n." "$F/shards/model-00003-of-00003.safetensors" -o "m/model-$n-of-10.bin"
	done
	equal "$(names m)" "$(echo {1..10}.d.weight)"
	mv m/model-{10,0}-of-10.bin
	equal "$(names m)" "$(echo {10,{1..9}}.d.weight)"
}

@test "missing shards are named, with or without an index" {
	cp -r "$F/shards" m
	rm m/model-0000[13]*
	want='2 of its 3 shards are missing: model-00001-of-00003.safetensors, model-00003-of-00003.safetensors'
	fails "$want" ck-list m
	rm m/$INDEX
	fails "$want" ck-list m
}

@test "an index and its shards must agree" {
	cp -r "$F/shards" m
	sed 's/"a.bias": "model-00001/"a.bias": "model-00002/' "$F/shards/$INDEX" >m/$INDEX
	fails "'a.bias', which is missing from model-00002" ck-list m
	grep -v a.bias "$F/shards/$INDEX" >m/$INDEX
	exits 0 'also read 1 tensor .*: a.bias$' ck-list m
	is_plain -q m
}

@test "an index may spell a shard's name in any way" {
	cp -r "$F/shards" m
	sed 's|"model-0|".//./model-0|' "$F/shards/$INDEX" | sed '/a.bias/s|\.//\./||' >m/$INDEX
	exits 0 '^$' ck-list m
	is_plain m
}

@test "an index cannot lead out of its folder, or to itself" {
	mkdir m
	cp "$F/plain.safetensors" outside
	for shard in ../outside "$PWD/outside" sub/../../outside; do
		printf '{"weight_map": {"a.bias": "%s"}}' "$shard" >m/$INDEX
		fails "outside the index's folder" ck-list m
	done
	printf '{"weight_map": {"a.bias": "%s"}}' $INDEX >m/$INDEX
	fails 'is JSON' ck-list m
}

@test "an index on a pipe asks for its path" {
	fails 'give its path' ck-list < <(cat "$F/shards/$INDEX")
}

@test "links load, as in the Hugging Face cache" {
	mkdir m
	ln -s "$F"/shards/* m
	is_plain m
	ln -sf nowhere m/model-00002-of-00003.safetensors
	fails 'missing: model-00002' ck-list m
}

@test "an index loads as editors save it" {
	cp -r "$F/shards" m
	{ printf '\xef\xbb\xbf\r\n' && sed 's/$/\r/' "$F/shards/$INDEX"; } >m/$INDEX
	is_plain m
	{ printf '\xff\xfe' && iconv -t UTF-16LE "$F/shards/$INDEX"; } >m/$INDEX
	is_plain m
}

@test "a folder's model is chosen by the usual names" {
	chooses() {
		folder "$@"
		is_plain m
		exits 0 '^$' ck-list m
	}
	chooses model.safetensors pytorch_model.bin model.fp16.safetensors consolidated.safetensors model.gguf
	chooses pytorch_model.bin model.fp16.safetensors tf_model.h5 model.onnx
	chooses model.fp16.safetensors pytorch_model.fp16.bin
	chooses adapter_model.safetensors adapter_model.bin
	chooses best.pt training_args.bin optimizer.pt scheduler.pt rng_state_0.pth ._best.pt
	chooses no-extension
}

@test "other weights that were left are noted" {
	folder model.safetensors adapter_model.safetensors value_head.safetensors
	exits 0 'read model.safetensors, and not adapter_model.safetensors, value_head.safetensors' ck-list m
	folder model.safetensors mm_projector.bin openvino_model.bin other.gguf
	exits 0 'and not mm_projector.bin$' ck-list m
}

@test "an index wins, unless none of its shards is there" {
	folder model.safetensors
	cp "$F/shards/$INDEX" m/pytorch_model.bin.index.json
	is_plain m
	cp "$F/dtypes.safetensors" m/model.safetensors
	cp "$F"/shards/* m
	is_plain m
	exits 0 "read $INDEX, and not model.safetensors$" ck-list m
	mv m/model.safetensors m/pytorch_model.bin
	exits 0 '^$' ck-list m
}

@test "an ambiguous or empty folder says so" {
	folder best.pt last.pt
	fails 'several checkpoints \(best.pt, last.pt\)' ck-list m
	folder common.pt __0_0.distcp
	fails 'is a distributed checkpoint' ck-list m
	folder optimizer.pt
	fails 'no checkpoint in this folder$' ck-list m
	mkdir m/unet
	fails 'subfolders \(unet\)' ck-list m
}

@test "TensorFlow's checkpoint file picks the latest, wherever it was written" {
	folder 'é-2.index' 'é-1.index' 'é-3.index'
	printf '%s\r\n' 'model_checkpoint_path: "C:\\runs\\\303\251-2"' 'all_model_checkpoint_paths: "x"' >m/checkpoint
	is_plain m
}

@test "a folder of stream parts is joined, but not one of whole streams" {
	mkdir m
	ck-extract --part 1/2 "$F/plain.gguf" -o m/one.cks
	ck-extract --part 2/2 "$F/plain.gguf" -o m/two.cks
	is_plain m
	ck-extract "$F/plain.gguf" -o m/one.cks
	ck-extract "$F/values.gguf" -o m/two.cks
	fails 'several checkpoints' ck-list m
}

@test "a split GGUF loads from its folder, any part, or all parts in any order" {
	ck-pack-gguf "$F/split" | cmp - "$F/plain.gguf"
	ck-pack-gguf "$F/split/part-00002-of-00003.gguf" | cmp - "$F/plain.gguf"
	for n in 1 2 3; do cp "$F/split/part-0000$n-of-00003.gguf" $n; done
	ck-pack-gguf 3 1 2 | cmp - "$F/plain.gguf"
	fails 'missing: part 2' ck-list 1 3
	fails 'both part 1 of 3' ck-list 1 2 3 1
}

@test "a lost or foreign part of a split GGUF is named" {
	cp -r "$F/split" m
	rm m/part-00002-of-00003.gguf
	fails 'missing: part-00002-of-00003.gguf' ck-list m/part-00001-of-00003.gguf
	cp "$F/plain.gguf" m/part-00002-of-00003.gguf
	fails 'part-00002-of-00003.gguf: is not part 2 of 3' ck-list m
}

@test "ck-pack-gguf --split writes llama-gguf-split's files" {
	mkdir m
	ck-extract "$F/plain.gguf" | ck-pack-gguf --split 600 -o m/part.gguf
	diff -r m "$F/split"
}

@test "each part of a split GGUF keeps the alignment" {
	ck-pack-gguf --split 1 "$F/values.gguf" -o x.gguf
	ck-pack-gguf x-00001-of-00004.gguf | cmp - "$F/values.gguf"
}

@test "ck-pack-safetensors --split writes huggingface_hub's files" {
	ck-extract "$F/plain.fdl" | ck-pack-safetensors --split 480 -o m
	diff -r -x $INDEX m "$F/shards"
	equal "$(cat m/$INDEX)" "$(cat "$F/shards/$INDEX")"
}

@test "new shards replace the folder's model, and nothing else" {
	folder model.safetensors model.fp16.safetensors config.json
	exits 0 'removed .*: model.safetensors$' ck-pack-safetensors --split 600 m -o m
	ck-pack-safetensors -q --split 1M m -o m
	equal "$(cd m && LC_ALL=C && echo *)" "config.json model-00001-of-00001.safetensors model.fp16.safetensors $INDEX"
	is_plain m
}

@test "a split that fails leaves things as they were" {
	cut_short() {
		ck-extract "$F/plain.gguf" | head -c -1 | "$@"
	}
	mkdir work && cd work
	fails . cut_short ck-pack-safetensors --split 600 -o new
	fails . cut_short ck-pack-gguf --split 600 -o new.gguf
	equal "$(ls -A)" ''
	cp -r "$F/shards" old
	fails . cut_short ck-pack-safetensors -q --split 600 -o old
	diff -r old "$F/shards"
	fails 'not a folder' ck-pack-safetensors --split 600 "$F/plain.fdl" -o old/$INDEX
}

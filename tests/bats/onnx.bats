#!/usr/bin/env bats
load helpers
load formats

ONNX=$FIXTURES/onnx

# relocated LOCATION: external.onnx as model/m.onnx, with a location of the same 11 bytes as "weights.bin".
relocated() {
	mkdir -p model
	LC_ALL=C sed "s|weights.bin|$1|g" "$ONNX/external.onnx" >model/m.onnx
}

@test "raw, typed and external initializers read as onnx reads them" {
	reads_as_expected "$ONNX"
}

@test "a model on a pipe cannot have external data" {
	fails "'weights.bin': give the model by its path" ck-list < <(cat "$ONNX/external.onnx")
}

@test "constants and subgraphs are noted" {
	notes 'skipped 3 .*--onnx-constants.*: c, ints, y.then_branch.w' "$ONNX/constants.onnx"
	notes 'skipped 1 string.*: labels' "$ONNX/constants.onnx"
}

@test "external data comes only from the model's folder" {
	cp "$ONNX/weights.bin" data.bin
	for location in ../data.bin ./../ta.bin /a/data.bin; do
		relocated "$location"
		fails "outside the model's folder" ck-list model/m.onnx
	done
	relocated weights.bin
	ln -s ../data.bin model/weights.bin
	fails "a link to outside the model's folder" ck-list model/m.onnx
	relocated up/data.bin
	ln -s .. model/up
	fails "a link to outside the model's folder" ck-list model/m.onnx
}

@test "a folder whose name starts like the model's is outside it" {
	relocated weights.bin
	mkdir model2
	cp "$ONNX/weights.bin" model2
	ln -s ../model2/weights.bin model
	fails "outside the model's folder" ck-list model/m.onnx
}

@test "external data may be in a subfolder, or linked as the model is" {
	relocated in/data.bin
	mkdir model/in blobs snapshot
	cp "$ONNX/weights.bin" model/in/data.bin
	reads_as "$ONNX/external.onnx" model/m.onnx
	cp "$ONNX/external.onnx" blobs/1
	cp "$ONNX/weights.bin" blobs/2
	ln -s ../blobs/1 snapshot/m.onnx
	ln -s ../blobs/2 snapshot/weights.bin
	cd snapshot
	reads_as "$ONNX/external.onnx" m.onnx
}

@test "missing and short files are named" {
	cp "$ONNX/external.onnx" .
	fails 'weights.bin: No such file' ck-list external.onnx
	head -c 100 "$ONNX/weights.bin" >weights.bin
	fails 'weights.bin: needs .*truncated' ck-list external.onnx
	printf 'version https://git-lfs.github.com/spec/v1\n%999s' '' >weights.bin
	fails 'weights.bin: is a Git LFS pointer' ck-list external.onnx
	head -c 500 "$ONNX/raw.onnx" >cut.onnx
	fails 'cut.onnx: needs .*truncated' ck-list cut.onnx
}

@test "a type that ck lacks is listed, and the other tensors can be selected" {
	only_listed 'the ONNX data type COMPLEX128' "$ONNX/c128.onnx"
	equal "$(ck-select -q --exclude z "$ONNX/c128.onnx" | digest)" "$(ck-select --only i8 "$ONNX/raw.onnx" | digest)"
}

@test "a model whose parameters are attributes is refused" {
	fails 'attributes of ai.onnx.ml nodes \(y\)' ck-list "$ONNX/regressor.onnx"
}

@test "4-bit and 2-bit weights decode as DequantizeLinear does" {
	decodes_to "$ONNX/int4.npz" "$ONNX/int4.onnx"
}

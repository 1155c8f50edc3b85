#!/usr/bin/env bats
load helpers
load formats

F=$FIXTURES/containers

@test "every format reads from standard input, as a pipe or a file" {
	files=(containers/plain.{safetensors,gguf,fdl} pytorch/{views.pt,deflated.pt,legacy.pth,tar.pth,script.pt}
		numpy/{v2.npy,dtypes.npz,deflated.npz} onnx/{raw,typed}.onnx)
	[ ! -x "$CK_BUILD/lib/ck-read-hdf5" ] || files+=(hdf5/{default.h5,scaled.h5,stored.keras,deflated.keras})
	for file in "${files[@]/#/$FIXTURES/}"; do
		want=$(digest -q "$file")
		equal "$(digest -q < <(cat "$file"))" "$want"
		equal "$(digest -q <"$file")" "$want"
	done
}

@test "inputs of different formats merge, in order" {
	files=("$F/plain.gguf" "$FIXTURES"/{pytorch/views.pt,numpy/v1.npy,tensorflow/sliced.index,onnx/constants.onnx})
	for file in "${files[@]}" "$FIXTURES/numpy/dtypes.npz"; do
		ck-dump -q --raw "$file"
	done >want
	ck-extract -q "${files[@]}" - < <(cat "$FIXTURES/numpy/dtypes.npz") | ck-dump --raw | cmp - want
}

@test "what is not a checkpoint is called what it is" {
	called() {
		printf '%b' "$2" >x.gguf
		fails "x.gguf: .*$1" ck-list x.gguf
	}
	called 'is empty' ''
	called 'Git LFS pointer' 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n'
	called 'HTML page' '\n<!DOCTYPE html>\n<title>404</title>'
	called 'XML' '<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>'
	called 'JSON error.*Invalid credentials' '{"error":"Invalid credentials"}'
	called 'no "weight_map"' '{"hidden_size": 8}'
	called "plain text.*'Entry not found'" 'Entry not found'
	called 'gzip' '\x1f\x8b\x08\0\0\0\0\0\0\x03'
	called 'xz' '\xfd7zXZ\0\0\x04\xe6\xd6'
	called 'zstd' '\x28\xb5\x2f\xfd\x04\x58\0\0\0\0'
	called 'old GGJT' 'tjgg\x03\0\0\0\0\x7d\0\0'
	called 'ONNX Runtime' '\x14\0\0\0ORTM\0\0'
	called 'unrecognised format' '\xde\xad\xbe\xef\xde\xad\xbe\xef\xde\xad'
	head -c 5000 /dev/zero >x
	fails 'zero bytes' ck-list x
	tar -cf x -C "$F" plain.gguf
	fails 'tar archive' ck-list x
}

@test "a file of bare weights points to the file that describes it" {
	fails 'give .*/plain.index$' ck-list "$FIXTURES/tensorflow/plain.data-00000-of-00001"
	cp "$FIXTURES/onnx/weights.bin" model.onnx_data
	fails 'give model.onnx$' ck-list model.onnx_data
}

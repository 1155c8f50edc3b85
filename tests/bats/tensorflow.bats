#!/usr/bin/env bats
load helpers
load formats

TF=$FIXTURES/tensorflow

@test "plain, sliced and compressed checkpoints read as TensorFlow reads them" {
	reads_as_expected "$TF"
	notes 'skipped 1 string.*: text' "$TF/plain.index"
}

@test "damage to the data or the index fails a CRC" {
	cp "$TF"/plain.* .
	patch_bytes plain.data-00000-of-00001 1 '\x55\xaa'
	fails "tensor 'layer/i8'.*CRC" ck-dump -q --raw plain.index
	patch_bytes plain.index 30 '\x55\xaa'
	fails 'plain.index: the index block .*CRC' ck-list plain.index
}

@test "missing and short files are named" {
	cp "$TF"/sliced.* .
	truncate -s 20 sliced.data-00001-of-00002
	fails 'sliced.data-00001-of-00002: needs .*truncated' ck-list sliced.index
	printf 'version https://git-lfs.github.com/spec/v1\n' >sliced.data-00001-of-00002
	fails 'sliced.data-00001-of-00002: is a Git LFS pointer' ck-list sliced.index
	rm sliced.data-00001-of-00002
	fails 'sliced.data-00001-of-00002: No such file' ck-list sliced.index
	truncate -s 100 sliced.index
	fails 'sliced.index: .*truncated' ck-list sliced.index
}

@test "an index on a pipe has no data to go with it" {
	fails 'give the .index file by its path' ck-list < <(cat "$TF/plain.index")
}

@test "a V1 checkpoint is refused by name" {
	fails 'TensorFlow V1 checkpoint' ck-list "$TF/v1.ckpt"
}

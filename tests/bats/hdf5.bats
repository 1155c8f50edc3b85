#!/usr/bin/env bats
load helpers
load formats

H5=$FIXTURES/hdf5

needs_helper() {
	[ -x "$CK_BUILD/lib/ck-read-hdf5" ] || skip 'built without libhdf5'
}

# A copy of ck-list and libck in the working folder, without the helper.
copy_ck() {
	mkdir bin lib
	cp "$CK_BUILD/bin/ck-list" bin
	find "$CK_BUILD/lib" -name 'libcktensor.so.*' -exec cp {} lib \;
}

@test "datasets read as h5py reads them" {
	needs_helper
	reads_as_expected "$H5"
	notes 'skipped 1 dataset.*: text.*skipped 1 soft.*: link' "$H5/default.h5"
}

@test ".keras archives read, stored or deflated" {
	needs_helper
	reads_as "$H5/latest.h5" "$H5/stored.keras"
	reads_as "$H5/latest.h5" "$H5/deflated.keras"
}

@test "Keras's shard index leads to its files" {
	needs_helper
	cp "$H5/latest.h5" m_00000.weights.h5
	cp "$H5/summed.h5" m_00001.weights.h5
	echo '{"weight_map": {"/types": ["m_00000.weights.h5", "m_00001.weights.h5"]}}' >m.weights.json
	equal "$(digest -q .)" "$(digest -q "$H5"/{latest,summed}.h5)"
	rm m_00001.weights.h5
	fails 'missing: m_00001.weights.h5' ck-list m.weights.json
}

@test "other files, unknown filters and odd types can only be listed" {
	needs_helper
	cd "$H5"
	only_listed 'is stored in external files' external.h5
	only_listed 'is a virtual dataset' virtual.h5
	only_listed 'the HDF5 filter 32015 \(Zstandard\)' zstandard.h5
	only_listed 'complex numbers of 128 bits.*a link into another file.*floats of 16 bytes' odd.h5
	fails 'found no tensors, only .*: w$' ck-list ragged.h5
	equal "$(listing odd.h5)" 'complex:opaque:[2,3] elsewhere:opaque:[] long:opaque:[4] plain:f32:[2]'
	equal "$(ck-select -q --only plain odd.h5 | names)" plain
}

@test "truncation and damage are named" {
	needs_helper
	head -c 3000 "$H5/default.h5" >cut.h5
	fails 'cut.h5: .*but has 3000 \(truncated' ck-list cut.h5
	head -c 3000 "$H5/stored.keras" >cut.keras
	fails 'cut.keras: .*truncated' ck-list cut.keras
	LC_ALL=C sed 's/WEIGHTS!/WEIGHTS?/' "$H5/summed.h5" >flipped.h5
	fails "flipped.h5: tensor 'w': .*checksum is wrong" ck-dump --raw flipped.h5
	cp "$H5/latest.h5" index.h5
	patch_bytes index.h5 $(($(offset_of index.h5 FADB) + 15)) '\x55'
	fails 'index.h5: .*checksum is wrong' ck-list index.h5
}

@test "without the helper, the message says what to install" {
	copy_ck
	fails 'default.h5: .*install libhdf5-dev' bin/ck-list "$H5/default.h5"
}

@test "a crash of the helper is one clean error" {
	copy_ck
	printf '#!/bin/sh\necho noise >&2\nulimit -c 0\nkill -SEGV $$\n' >lib/ck-read-hdf5
	chmod +x lib/ck-read-hdf5
	fails 'default.h5: ck-read-hdf5 crashed \(Segmentation fault\)' bin/ck-list "$H5/default.h5"
}

@test "a tiny file cannot stand for terabytes of fill value" {
	needs_helper
	for name in chunked contiguous; do
		fails "tensor '$name'.*limit" ck-select --only $name "$H5/unwritten.h5"
	done
}

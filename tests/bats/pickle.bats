#!/usr/bin/env bats
# Pickles that torch.save did not write, or that have been unzipped; and quantized PyTorch tensors.
load helpers
load formats

P=$FIXTURES/pickle

@test "arrays and tensors read as Python reads them, in every protocol and container" {
	reads_as_expected "$P"
	reads_as "$P/unzipped" "$P/unzipped/data.pkl"
	equal "$(digest -q <(cat "$P/protocol_2.pkl"))" "$(digest -q "$P/protocol_2.pkl")"
}

@test "what is left out of a pickle is noted, and --key picks arrays from among tensors" {
	exits 0 'skipped 1 NumPy array.* of strings or records: labels$' ck-list "$P/protocol_4.pkl"
	exits 0 'skipped 1 array.*: words$' ck-list "$P/ragged.npz"
	equal "$(listing --key conv "$P/dict.npy")" '0:f32:[2,3] 1:f16:[3]'
	equal "$(listing --key clutter "$FIXTURES/pytorch/protocol_5.pth")" '3:f64:[2,2]'
}

@test "a file whose numbers are all in records or Python lists is refused" {
	fails 'no tensors, only records or pickled objects \(layers\)' ck-list "$P/lists.npz"
	fails 'no tensors, only records' ck-list "$P/records.npy"
}

@test "a plain pickle is not executed" {
	{ printf '\x80\x02cos\nsystem\nVtouch executed\n\x85R.' && cat "$P/protocol_2.pkl"; } >x.pkl
	[[ $(names -q x.pkl) == '1.conv.0 '* ]]
	[ ! -e executed ]
}

@test "an array whose data does not fit its shape is refused, in every coding" {
	for file in protocol_2 protocol_4 python2_2; do
		for length in '\x4b' '\x4d'; do
			damaged "$P/$file.pkl" $(($(offset_of "$P/$file.pkl" $'ML\x04') + 1)) "$length"
			fails "tensor 'long': .*not the (1099|1101) bytes" ck-extract -q x
		done
	done
	sed 's/I1100$/I1101/' "$P/protocol_0.pkl" >x
	fails "tensor 'long': .*not the 1101 bytes" ck-extract -q x
	cut_is_truncated "$P/protocol_4.pkl"
}

@test "joblib's format is named" {
	printf '\x80\x02cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81}b.' >x.pkl
	fails "joblib's format" ck-list x.pkl
}

@test "an unzipped checkpoint needs all of its storages" {
	cp -r "$P/unzipped" m
	fails 'unzipped checkpoint.*give the file by its path' ck-list <m/data.pkl
	truncate -s -1 m/data/0
	fails "storage 'data/0' should have" ck-list m
	rm m/data/0
	fails 'unzipped checkpoint.*m/data/0: No such file' ck-list m
}

@test "a pickle meets its memory limit before the process's" {
	[ -z "${CK_SANITIZE:-}" ] || skip 'sanitizers need the address space'
	{ printf '\x80\x02' && head -c 9000000 /dev/zero | tr '\0' ']'; } >x.pkl
	fails 'over the limit of [0-9]+ bytes of memory' bash -c 'ulimit -v 200000; ck-list x.pkl'
}

@test "a quantized layer's weight and bias come out under their usual names" {
	for kind in module state script; do
		equal "$(listing "$P/linear.$kind.pt")" \
			'0.weight:i8:[3,4] 0.weight_scale:f32:[] 0.weight_zero_point:i64:[] 0.bias:f32:[3]'
		decodes_to "$P/linear.safetensors" "$P/linear.$kind.pt"
	done
}

@test "quantized tensors decode as torch dequantizes them" {
	decodes_to "$P/quantized.safetensors" "$P/quantized.pt"
	decodes_to "$P/quantized.safetensors" <(ck-extract "$P/quantized.pt")
}

@test "weights that were saved without being gathered are pointed out" {
	exits 0 '1 weight.* empty.*ZeRO-3.*: up.weight$' ck-list "$P/zero3.pt"
	[[ $(ck-extract -q "$P/zero3.pt" | ck-check 2>&1) == *"1 tensor has no elements, such as 'up.weight'"* ]]
}

@test "an empty dict is a pickle without tensors, in every protocol that has a signature" {
	for protocol in 2 3 4 5; do
		printf '%b' "\\x80\\x0$protocol}." >empty.pkl
		fails 'found no tensors' ck-list empty.pkl
	done
}

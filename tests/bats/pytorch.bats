#!/usr/bin/env bats
load helpers
load formats

PT=$FIXTURES/pytorch

@test "every layout and key reads as torch reads it" {
	reads_as_expected "$PT"
}

@test "what is left out is noted, and nothing else is" {
	exits 0 "read only 'state_dict', and left out 2 tensors in: ema, ema.0.99" ck-list "$PT/training.ckpt"
	exits 0 'skipped 2 tensor.*: cache, plain$' ck-list "$PT/module.pt"
	exits 0 'skipped 1 tensor.*: plain$' ck-list "$PT/script.pt"
	exits 0 'skipped 1 NumPy array.*: clutter.3$' ck-list "$PT/protocol_5.pth"
	exits 0 '^$' ck-list "$PT/views.pt"
	cat "$PT/legacy.pth" "$PT/legacy.pth" >twice.pth
	exits 0 'left out another checkpoint' ck-list twice.pth
}

@test "a wrong key lists the right ones" {
	fails "no such key 'model': the top level has 'epoch', 'state_dict', 'ema', 'ema.0.99'" \
		ck-list --key model "$PT/training.ckpt"
	fails "'state_dict' has 'encoder.w', 'encoder.b', 'head'" ck-list --key state_dict.enc "$PT/training.ckpt"
	fails "in 'epoch'.*found no tensors" ck-list --key epoch "$PT/training.ckpt"
}

@test "a pickle is not executed" {
	equal "$(names --key command "$PT/odd.pt")" w
	[ ! -e executed ]
}

@test "tensors inside an unknown object go by attribute" {
	equal "$(names --key object "$PT/odd.pt")" weights.0
}

@test "cycles end, and sharing and nesting are limited" {
	equal "$(names --key cycle "$PT/odd.pt")" w
	fails 'over the limit of [0-9]+ steps' ck-list --key shared "$PT/odd.pt"
	fails 'nested deeper than the limit of 1000' ck-list "$PT/deep.pth"
}

@test "what cannot be read right is listed with its shape, and refused by name" {
	only_listed 'it is sparse' --key sparse "$PT/odd.pt"
	only_listed resolve_conj --key conj "$PT/odd.pt"
	only_listed 'it is on the meta device' --key meta "$PT/odd.pt"
	only_listed 'unsupported dtype torch.complex128' --key c128 "$PT/odd.pt"
	equal "$(for key in sparse conj meta c128; do listing --key $key "$PT/odd.pt"; done | paste -sd' ')" \
		'w:opaque:[2,2] w:opaque:[2] w:opaque:[2] w:opaque:[2]'
	fails "joined by dots.*'a.b' occurs twice" ck-list --key collide "$PT/odd.pt"
	fails 'found no tensors' ck-list "$PT/plain.pkl"
}

@test "a cut file says so, wherever it is cut" {
	for file in views.pt script.pt deflated.pt legacy.pth; do
		cut_is_truncated "$PT/$file"
	done
	head -c -10 "$PT/legacy.pth" >cut.pt
	fails '10 bytes are missing' ck-extract cut.pt
}

@test "two saves in one file are refused, not read as the first" {
	size=$(wc -c <"$PT/views.pt")
	cat "$PT/views.pt" "$PT/views.pt" >twice.pt
	fails "has $size bytes that its zip directory does not cover" ck-list twice.pt
	head -c $((size + 100)) twice.pt >cut.pt
	fails 'has 100 bytes that its zip directory does not cover' ck-list cut.pt
	{ cat "$PT/views.pt" && head -c 100 /dev/zero; } >padded.pt
	reads_as "$PT/views.pt" padded.pt
}

@test "a stored tensor's CRC is checked by --verify, and the pickle's always" {
	cp "$PT/views.pt" weight.pt
	patch_bytes weight.pt $(($(offset_of weight.pt views/data/0) + 200)) '\x01\x02'
	ck-extract weight.pt >/dev/null
	fails 'weight.pt: .*CRC' ck-extract --verify weight.pt
	cp "$PT/views.pt" name.pt
	patch_bytes name.pt "$(offset_of name.pt whole)" W
	fails 'name.pt: .*data.pkl.*CRC' ck-list name.pt
	ck-extract -q --verify "$PT/training.ckpt" >/dev/null
}

@test "a legacy storage whose count is wrong is refused" {
	cp "$PT/protocol_5.pth" bad.pth
	patch_bytes bad.pth $(($(wc -c <bad.pth) - 16)) '\x01'
	fails 'has 1 elements, where the pickle says 2' ck-list bad.pth
}

@test "ck-pack-pt: keeps every dtype and shape, with equal bytes on a pipe" {
	for file in dtypes.pt views.pt; do
		ck-pack-pt "$PT/$file" -o out.pt
		equal "$(listing out.pt)" "$(listing "$PT/$file")"
		equal "$(ck-extract --verify out.pt | digest)" "$(digest "$PT/$file")"
		ck-extract "$PT/$file" | ck-pack-pt | cmp - out.pt
	done
}

@test "ck-pack-pt: a stream cut short leaves nothing that loads" {
	ck-extract "$PT/views.pt" | head -c -1 >cut.cks
	run ! bash -c 'cat cut.cks | ck-pack-pt >out.pt'
	run ! ck-list out.pt
}

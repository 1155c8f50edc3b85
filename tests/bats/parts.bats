#!/usr/bin/env bats
# --part, --checksum, and joining.
load helpers
load builds

MOE=$BATS_FILE_TMPDIR/moe
PARTS=$BATS_FILE_TMPDIR/part

setup_file() {
	wide_experts "$MOE"
	for k in 1 2 3; do
		ck-hf --checksum --part $k/3 "$MOE" | ck-cast q4_k_m -o "$PARTS$k.cks"
	done
}

@test "q4_k_m of a mixture of experts, joined, is the unsplit file" {
	for model in "$FIXTURES/hf/moe" "$MOE"; do
		ck-hf "$model" | ck-cast -q q4_k_m | ck-pack-gguf -o whole.gguf
		for parts in 1 2 5; do
			rm -f part*
			for k in $(seq $parts); do
				ck-hf --part "$k/$parts" "$model" | ck-cast -q -j "$k" q4_k_m -o "part$k.cks"
			done
			ck-pack-gguf part*.cks | cmp - whole.gguf
		done
	done
	equal "$(ck-list whole.gguf | grep down_exps | cut -f2 | sort -u | paste -sd' ')" "q4_k q6_k"
}

@test "parts join in any order, from a folder or from pipes, and may outnumber the tensors" {
	ck-pack-gguf "$PARTS"{1,2,3}.cks -o whole.gguf
	ck-pack-gguf "$PARTS"{3,1,2}.cks | cmp - whole.gguf
	ck-pack-gguf <(cat "${PARTS}2.cks") - "${PARTS}1.cks" < <(cat "${PARTS}3.cks") | cmp - whole.gguf
	mkdir folder
	for k in {1..20}; do
		ck-extract --part "$k/20" "$FIXTURES/core/model.pt" -o "folder/$k.cks"
	done
	(($(ck-list "$FIXTURES/core/model.pt" | wc -l) < 20))
	ck-extract "$FIXTURES/core/model.pt" | cmp - <(ck-extract folder)
}

@test "parts are balanced by bytes" {
	for k in 1 2 3; do
		ck-extract --part $k/3 "$MOE" | wc -c
	done | sort -n >sizes
	(($(tail -1 sizes) * 100 < $(head -1 sizes) * 102))
}

@test "an FP8 weight stays with its scale" {
	for k in 1 2 3; do
		ck-extract --part $k/3 "$FIXTURES/cast/fp8" | ck-cast -q bf16 -o part$k.cks
	done
	ck-cast -q bf16 "$FIXTURES/cast/fp8" | cmp - <(ck-extract part?.cks)
}

@test "a missing, repeated or truncated part is an error" {
	fails 'part 2 of 3 is missing' ck-pack-gguf "$PARTS"{1,3}.cks -o out.gguf
	fails 'part 1 of 3' ck-pack-gguf "${PARTS}1.cks" -o out.gguf
	fails 'part 2 of 3 is given twice' ck-pack-gguf "$PARTS"{1,2,2,3}.cks -o out.gguf
	for size in 0 100 100000 -1; do
		head -c $size "${PARTS}2.cks" >cut.cks
		fails 'cut.cks: .*(truncated|empty)' ck-pack-gguf "$PARTS"{1,3}.cks cut.cks -o out.gguf
		fails 'standard input: .*(truncated|empty|killed)' ck-pack-gguf "$PARTS"{1,3}.cks - -o out.gguf < <(cat cut.cks)
	done
	[ ! -e out.gguf ]
}

@test "checksums last through a filter, and find one changed byte" {
	cp "${PARTS}2.cks" bad.cks
	patch_bytes bad.cks 300000 '\x5a'
	run -1 cmp -s bad.cks "${PARTS}2.cks"
	fails 'bad.cks: .*(checksum|CRC)' ck-pack-gguf "$PARTS"{1,3}.cks bad.cks -o out.gguf
	fails '(checksum|CRC)' ck-pack-gguf "$PARTS"{1,3}.cks <(cat bad.cks) -o out.gguf
	[ ! -e out.gguf ]
}

# foreign REASON: other.cks cannot stand for the second part.
foreign() {
	fails "other.cks: is not a part of the same stream as .*: .*$1" ck-pack-gguf "$PARTS"{1,3}.cks other.cks
}

@test "a part of something else is an error" {
	ck-hf --part 2/4 "$MOE" | ck-cast q4_k_m -o other.cks
	foreign 'number of parts'
	ck-hf --part 2/3 "$MOE" | ck-cast q4_k_s -o other.cks
	foreign 'dtype'
	cp -r "$MOE" .
	ck-hf --part 2/3 moe | ck-cast q4_k_m -o moved.cks
	ck-pack-gguf "$PARTS"{1,3}.cks moved.cks -o out.gguf
	{ head -c 20000 "$MOE/model.safetensors" && tail -c +20001 "$MOE/model.safetensors" | tr 1 2; } >moe/model.safetensors
	ck-hf --part 2/3 moe | ck-cast q4_k_m -o other.cks
	foreign 'different files'
	sed -i 's/1e-06/1e-05/' moe/config.json
	ck-hf --part 2/3 moe | ck-cast q4_k_m -o other.cks
	foreign 'metadata'
	ck-hf "$MOE" | ck-cast q4_k_m -o other.cks
	fails 'part 2 of 3 is missing' ck-pack-gguf "$PARTS"{1,3}.cks other.cks
}

@test "so is one that a later stage treated differently, though only its values show it" {
	mkdir here there
	cp "$FIXTURES/cast/imatrix.gguf" here
	cp "$FIXTURES/cast/imatrix.gguf" there
	quantize() { ck-extract --part "$1/2" "$FIXTURES/cast/model.gguf" | ck-cast -q --imatrix "$2/imatrix.gguf" q4_0 -o "$1.cks"; }
	quantize 1 here
	quantize 2 there
	ck-pack-gguf 1.cks 2.cks -o out.gguf
	patch_bytes there/imatrix.gguf 30000 '\x01'
	quantize 2 there
	fails 'different options' ck-pack-gguf 1.cks 2.cks

	for k in 1 2; do
		ck-lora -q --part $k/2 --scale $k --adapter "$FIXTURES"/lora/llama/{adapter,base} -o $k.cks
	done
	fails 'different options' ck-pack-gguf 1.cks 2.cks
}

@test "parts from before and after a small edit do not join, wherever it falls" {
	large_model in 2
	touch -d 2001-01-01 in
	ck-extract --part 1/2 in | ck-cast f16 -o 1.cks
	cp in edited && patch_bytes edited 3000 '\x01'
	for save in 'cp edited in' 'mv edited in'; do
		$save
		ck-extract --part 2/2 "$PWD/in" | ck-cast f16 -o 2.cks
		fails 'changed in between; delete' ck-pack-gguf 1.cks 2.cks
	done
}

@test "parts that are cut after a pipe join only if it carried the same bytes" {
	large_model in 2
	cp in edited && patch_bytes edited 3000 '\x01'
	for send in ck-extract cat; do
		$send in | ck-extract --part 1/2 | ck-cast f16 -o 1.cks
		$send in | ck-extract --part 2/2 | ck-cast f16 -o 2.cks
		equal "$(digest 1.cks 2.cks)" "$(ck-cast f16 in | digest)"
		$send edited | ck-extract --part 2/2 | ck-cast f16 -o 2.cks
		fails 'different data' ck-pack-gguf 1.cks 2.cks -o out
		fails 'different data' ck-pack-gguf <(cat 1.cks) <(cat 2.cks) -o out
		[ ! -e out ]
	done
}

@test "a part is not cut again, and K/N is checked" {
	fails 'already part 1 of 3' ck-extract --part 1/2 "${PARTS}1.cks"
	for part in 0/2 3/2 1 1/ /2 1/2/3 -1/2 1/5000; do
		exits 2 'K/N|limit' ck-extract --part "$part" "$MOE"
	done
}
